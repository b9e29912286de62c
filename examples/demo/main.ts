import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { dollars, type Fault, startApi, type Transfer } from './api.js';
import { payWithPlainFetch } from './plain.js';
import { heading, note, shorten } from './timeline.js';

// `--ignore-keys` shows the limit of the promise: the server has to honour keys.
const { values } = parseArgs({ options: { 'ignore-keys': { type: 'boolean' } } });
const honoursKeys = !values['ignore-keys'];

const directory = mkdtempSync(join(tmpdir(), 'surefetch-demo-'));
let client: ChildProcess | undefined;

process.on('exit', () => {
  client?.kill('SIGKILL');
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Resolves with the exit code, or the signal that ended the process. */
async function runClient(task: 'pay' | 'resume', baseUrl: string): Promise<number | string> {
  client = fork(new URL('client.ts', import.meta.url), [task, baseUrl, directory]);
  note('demo', `starts the client as process ${client.pid}`);
  const [code, signal] = await once(client, 'exit');
  return signal ?? code;
}

const loseResponse: Fault = (response) => {
  note('demo', 'cuts the connection: the response is lost');
  response.destroy();
};

const killClient: Fault = () => {
  note('demo', `runs kill -9 ${client?.pid} before the response leaves`);
  client?.kill('SIGKILL');
};

function printLedger(name: string, ledger: Transfer[]) {
  const total = dollars(ledger.reduce((sum, { cents }) => sum + cents, 0));
  console.log(`  ${name}: ${ledger.length} charge${ledger.length === 1 ? '' : 's'}, ${total}`);
  for (const { id, cents, key } of ledger) {
    console.log(`    ${id}  ${dollars(cents)}  key ${shorten(key)}`);
  }
}

heading('1. Plain fetch with a retry pays $25.00, and the response is lost');
const plain = await startApi(honoursKeys, [loseResponse]);
await payWithPlainFetch(plain.url);

heading('2. surefetch pays $25.00, the response is lost, and the process is killed');
const sure = await startApi(honoursKeys, [loseResponse, killClient]);
const wasKilled = (await runClient('pay', sure.url)) === 'SIGKILL';
const wasResumed = (await runClient('resume', sure.url)) === 0;

console.log("\nThe server's ledger\n");
printLedger('plain fetch', plain.ledger);
printLedger('surefetch', sure.ledger);

if (wasKilled && wasResumed && sure.ledger.length === 1) {
  console.log('\nsurefetch charged once, through a lost response and a kill -9.');
} else {
  console.error('\nFAILED: the payment did not survive the kill with exactly one charge.');
  process.exitCode = 1;
}
