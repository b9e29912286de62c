import { randomUUID } from 'node:crypto';
import { createClient } from 'surefetch';
import { startProcess } from '../../test/support/process.js';
import { heapBytes } from '../support/heap.js';
import { median, milliseconds, ROUNDS, repeat } from '../support/measure.js';
import { instantApi, ORIGIN, payment, unreachableApi } from '../support/payments.js';
import { printTable } from '../support/report.js';
import { OPENERS, withStorage } from '../support/stores.js';

const MIB = 2 ** 20;
const SCOPE = `${ORIGIN} bench`;

const clientOn = (store, fetch = instantApi) =>
  createClient({ baseUrl: ORIGIN, scope: 'bench', store, fetch, maxOperations: 200_000 });
const microsecondsEach = async (count, work) => ((await milliseconds(work)) * 1000) / count;

/** The median of three, for work that can be repeated. */
async function typicalEach(count, work) {
  const samples = [];
  while (samples.length < 3) samples.push(await microsecondsEach(count, work));
  return median(samples);
}

const callCost = (client, count = 10_000) =>
  typicalEach(count, () => repeat(() => client.fetch('/transfers', payment()), count, 64));

async function backlog({ open }, kind, size) {
  const store = await open(kind);
  const offline = clientOn(store, unreachableApi);
  const enqueue = await microsecondsEach(size, () =>
    repeat(() => offline.enqueue('/transfers', payment()), size, 64),
  );
  await offline.close();
  const client = clientOn(store);
  return {
    'enqueue, µs each': enqueue,
    'list, µs each': await typicalEach(size, client.list),
    'a call beside it, µs': await callCost(client),
    'drain, µs each': await microsecondsEach(size, client.resume),
  };
}

async function coldStart(kind, location) {
  const starts = [];
  for (let round = 0; round < ROUNDS; round++) {
    const child = startProcess('bench/support/cold-start.ts', { kind, location });
    starts.push(await child.message());
    await child.exited;
  }
  return {
    ms: median(starts.map(({ ms }) => ms)),
    bytes: median(starts.map(({ bytes }) => bytes)),
  };
}

async function receipts({ locate, open }, kind, size) {
  const location = await locate(kind);
  const store = await open(kind, location);
  const client = clientOn(store);
  // Copies of one real receipt, written straight to the store, since filling is not what is timed.
  await client.fetch('/transfers', payment({ id: 'model' }));
  const model = await store.get(SCOPE, 'model');
  const copy = (index) => {
    const row = { ...model, id: `old:${index}`, revision: randomUUID() };
    return store.write({ scope: SCOPE, id: row.id, expected: undefined, row, flush: false });
  };
  await repeat(copy, size, 1000);

  const call = await callCost(client);
  const find = () => client.resume({ id: `old:${Math.floor(Math.random() * size)}` });
  const answer = await typicalEach(5000, () => repeat(find, 5000, 64));
  await client.close();
  const { ms, bytes } = await coldStart(kind, location);
  return {
    'a new call, µs': call,
    'an answer from a receipt, µs': answer,
    "a new process's first call, ms": ms,
    'its heap afterwards, MiB': bytes / MIB,
  };
}

async function bodies({ open }, kind, size) {
  const client = clientOn(await open(kind));
  const body = new Uint8Array(size).map(() => Math.random() * 256);
  const count = (200 * MIB) / size;
  const send = () => client.fetch('/files', payment({ json: undefined, body }));
  return { 'a call, ms per MiB': (await milliseconds(() => repeat(send, count, 1))) / 200 };
}

/** The most that the heap grows while 500 saved bodies of 1 MiB are sent. */
async function drainPeak({ open }, kind) {
  const store = await open(kind);
  const offline = clientOn(store, unreachableApi);
  const body = new Uint8Array(MIB);
  await repeat(() => offline.enqueue('/files', payment({ json: undefined, body })), 500, 4);
  await offline.close();
  const before = heapBytes();
  let peak = 0;
  let sent = 0;
  await clientOn(store, () => {
    if (sent++ % 25 === 0) peak = Math.max(peak, heapBytes() - before);
    return instantApi();
  }).resume();
  return peak / MIB;
}

const DIMENSIONS = [
  ['Backlog', backlog, 10_000, ['10 000', '100 000']],
  ['Receipts', receipts, 100_000, ['100 000', '1 000 000']],
  ['Body', bodies, MIB, ['1 MiB', '10 MiB']],
];

export const run = () =>
  withStorage(async (storage) => {
    const kinds = Object.keys(OPENERS);
    for (const [title, measure, size, labels] of DIMENSIONS) {
      const rows = [];
      for (const kind of kinds) {
        const small = await measure(storage, kind, size);
        const large = await measure(storage, kind, size * 10);
        for (const name in small)
          rows.push([kind, name, small[name], large[name], large[name] / small[name]]);
      }
      printTable(`${title}: ten times as much`, ['store', '', ...labels, 'ratio'], rows);
    }
    const peaks = [];
    for (const kind of kinds) peaks.push([kind, await drainPeak(storage, kind)]);
    printTable('Draining 500 bodies of 1 MiB', ['store', 'peak heap growth, MiB'], peaks);
  });
