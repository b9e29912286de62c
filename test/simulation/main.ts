import { explore, simulate } from './simulate.js';

const USAGE = `npm run simulate -- [schedules] [seed]   run random schedules (default 10000)
npm run simulate -- '{"seed":…}'         print each event of one schedule`;

const [first = '10000', second = `${Date.now() % 2 ** 31}`] = process.argv.slice(2);

function report(violations) {
  for (const { invariant, detail } of violations) console.log(`BROKEN: ${invariant}: ${detail}`);
  process.exitCode = violations.length ? 1 : 0;
}

if (first.startsWith('{')) {
  const lines = [];
  const { violations } = await simulate(JSON.parse(first), { log: (line) => lines.push(line) });
  console.log(lines.join('\n'));
  report(violations);
} else if (/^[1-9][\d_]*$/.test(first) && /^\d+$/.test(second)) {
  console.log(`Running ${first} schedules from seed ${second}.`);
  const started = performance.now();
  const { runs, counts, failure } = await explore({
    runs: Number(first.replaceAll('_', '')),
    seed: Number(second),
  });
  for (const what of Object.keys(counts).sort()) console.log(`${counts[what]}`.padStart(9), what);
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  console.log(
    `${runs} schedules in ${seconds} s. ${failure ? 'One failed.' : 'Every invariant held.'}`,
  );
  if (failure) {
    report(failure.violations);
    console.log(`To see its events: npm run simulate -- '${JSON.stringify(failure.schedule)}'`);
  }
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
