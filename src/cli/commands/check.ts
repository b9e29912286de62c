import { examine, MOST_WRITES, WRITES_THAT_RUN } from '../check/examine.js';
import { readTarget } from '../check/target.js';
import { type Command, EXIT } from '../command.js';
import { table } from '../terminal.js';

const TITLES = {
  replay: 'A repeat replays',
  concurrent: 'Concurrent duplicates run once',
  changedBody: 'A changed body is rejected',
  cors: 'CORS allows the key header',
};

const ENDINGS = {
  pass: [EXIT.ok, 'Passed: this endpoint honours keys.'],
  fail: [EXIT.failed, 'Failed: mend the above before you rely on retries to this endpoint.'],
  inconclusive: [EXIT.inconclusive, 'Inconclusive: this does not show that retries are safe.'],
} as const;

const COST = `If it honours keys, up to ${WRITES_THAT_RUN} take effect. If not, all may. Use a test account.`;

export const check: Command = {
  summary: 'Send real requests to find out whether an endpoint honours keys',
  help: `Usage: surefetch check URL [options]

Sends up to ${MOST_WRITES} real requests to an endpoint.
${COST}

  -X, --request METHOD     POST, unless given
  -H, --header 'Name: x'   Repeatable. @FILE reads one header a line
  -d, --data DATA          The body. @FILE reads a file, and @- standard input
      --changed-data DATA  The changed body to try. Default: yours with one more field
      --key-header NAME    Default: Idempotency-Key
      --origin ORIGIN      The origin of the page that calls it, for the CORS check
  -m, --max-time SECONDS   For each request. Default: 30
      --json               Print the result as JSON. Before a body, it is curl's --json

A pasted curl command works too: --data-raw, --data-binary, --data-urlencode, --url, -u, -b, -A
and -e mean what they do there. No redirect is followed, even with -L.

Exit codes: 0 passed, 1 failed, 2 wrong usage (nothing was sent), 3 inconclusive`,

  async run(args, { stdin, notify }) {
    const target = await readTarget(args, stdin);
    const { method, keyHeader } = target;
    const url = target.url.origin + target.url.pathname;
    notify(`This sends real requests: up to ${MOST_WRITES} of ${method} ${url}`);
    notify(`Each has a key of this run's own in ${keyHeader}. ${COST}`);

    const { checks, requests } = await examine(target);
    const found = Object.values(checks).map(({ result }) => result);
    const result = (['fail', 'inconclusive'] as const).find((r) => found.includes(r)) ?? 'pass';
    const [exitCode, ending] = ENDINGS[result];
    const rows = (Object.keys(TITLES) as (keyof typeof TITLES)[]).flatMap((name) => [
      [checks[name].result, TITLES[name]],
      ['', checks[name].detail],
    ]);
    return {
      exitCode,
      lines: ['', ...table(rows), '', ending],
      json: { result, method, url, keyHeader, checks, requests },
    };
  },
};
