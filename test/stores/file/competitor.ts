// One of several processes that raise counters and claim ids, and log each success as they learn it.
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { bytes, put, SCOPE, tinyStore } from './support.js';

const { directory, log } = JSON.parse(process.argv[2]);
const store = tinyStore(directory, { slackBytes: 10_000, archiveRows: 5 });
const note = (line) => appendFileSync(log, `${JSON.stringify(line)}\n`);
let stopping = false;
process.on('message', () => {
  stopping = true;
});
process.on('warning', ({ message }) => note({ fault: message }));

async function read(id) {
  const row = await store.get(SCOPE, id);
  if (row?.error) throw row.error;
  return row;
}

/** Turn by turn the counter is open and finished, so it goes in and out of the archive. */
async function raise(id, last) {
  const row = await read(id);
  const value = Number(row.head) + 1;
  if (value <= last) throw new Error(`${id} went back from ${last} to ${row.head}`);
  if (Buffer.from(row.body).toString() !== id) throw new Error(`${id} lost its body`);
  const next = {
    id,
    revision: randomUUID(),
    head: `${value}`,
    lapsesAt: value % 2 ? 9e12 : undefined,
  };
  if (!(await put(store, next, row.revision))) return value - 1;
  note({ id, value });
  return value;
}

async function claim(number) {
  const id = `order:${number}`;
  const key = randomUUID();
  if (!(await put(store, { id, revision: key, head: key, body: bytes(key) }))) return;
  note({ id, key });
  const receipt = { id, revision: randomUUID(), head: key, lapsesAt: 9e12 };
  if (!(await put(store, receipt, key))) throw new Error(`${id} was taken from its owner`);
}

async function tidy(turn) {
  await put(store, { id: randomUUID(), revision: 'r', head: 'lapsed', lapsesAt: 1 });
  if (turn % 20 === 0) await (turn % 40 ? store.sweep(1) : store.close());
}

async function repeat(work) {
  for (let turn = 0, last = 0; !stopping; turn++) last = await work(turn, last);
}

process.send('started');
try {
  await Promise.all([
    ...[0, 1, 2].map((n) => repeat((_, last) => raise(`counter:${n}`, last))),
    repeat(async () => claim(Number((await read('counter:0')).head))),
    repeat(tidy),
  ]);
  await store.close();
} catch (error) {
  note({ fault: error.stack });
}
process.exit();
