import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { STORE_KINDS } from '../../test/fleet/open-store.js';
import { startPostgres } from '../../test/support/postgres.js';
import { soak } from './run.js';

const [count = '10000', ...named] = process.argv.slice(2);
if (!/^[1-9]\d*$/.test(count) || !named.every((kind) => STORE_KINDS.includes(kind))) {
  console.error(`npm run soak -- [orders] [${STORE_KINDS.join('] [')}]`);
  process.exit(2);
}

async function newPlace(kind) {
  if (kind === 'postgres') {
    const postgres = await startPostgres();
    return { place: await postgres.createDatabase(), remove: postgres.stop };
  }
  const place = mkdtempSync(join(tmpdir(), 'surefetch-soak-'));
  return { place, remove: () => rmSync(place, { recursive: true, force: true }) };
}

const show = (figures) =>
  Object.entries(figures)
    .map(([name, value]) => `${value} ${name}`)
    .join(', ');

for (const kind of named.length ? named : STORE_KINDS) {
  console.log(`${kind}:`);
  const { place, remove } = await newPlace(kind);
  const { facts, problems, faults } = await soak({ kind, place }, Number(count)).finally(remove);
  const passed = !Object.values(problems).some(Boolean);
  console.log(`  ${show(facts)}\n  ${passed ? 'PASS' : 'FAIL'}: ${show(problems)}`);
  for (const fault of [...faults].slice(0, 10)) console.log(`  ${fault}`);
  if (!passed) process.exitCode = 1;
}
