import { execFileSync } from 'node:child_process';
import { HttpResponse, http } from 'msw';
import { setupServer } from 'msw/node';
import { createClient, memoryStore } from 'surefetch';
import { encryptedStore } from 'surefetch/encrypted';
import { square } from 'surefetch/providers';
import { resumeTenants } from 'surefetch/tenants';
import { idempotentMock } from 'surefetch/testing';
import { milliseconds, repeat } from '../support/measure.js';
import { instantApi, ORIGIN, payment, unreachableApi } from '../support/payments.js';
import { printTable } from '../support/report.js';
import { OPENERS, withStorage } from '../support/stores.js';

const SIZES = [300, 3000];

const clientOn = (store, options) =>
  createClient({ baseUrl: ORIGIN, scope: 'bench', store, fetch: instantApi, ...options });

/** Leaves `size` unresolved operations in the store, and returns their ids. */
async function strand(store, size, options) {
  const offline = clientOn(store, { fetch: unreachableApi, retry: { limit: 0 }, ...options });
  const payments = Array.from({ length: size }, () => payment());
  await repeat((index) => offline.fetch('/transfers', payments[index]).catch(() => {}), size, 64);
  return payments.map(({ id }) => id);
}

const paying = (client, size, extra) => () =>
  repeat(() => client.fetch('/transfers', payment(extra)), size, 64);

/** Each sets a store up with `size` operations to handle, and returns the work to time. */
const CASES = {
  fetch: (store, size) => paying(clientOn(store), size),
  'fetch, encrypted': (store, size) =>
    paying(
      clientOn(encryptedStore(store, { keys: [crypto.getRandomValues(new Uint8Array(32))] })),
      size,
    ),
  'fetch, Square preset'(store, size) {
    const client = clientOn(store, { provider: square, retentionMs: 3_600_000 });
    return () => repeat(() => client.fetch('/v2/payments', payment()), size, 64);
  },
  'fetch, one id for all'(store, size) {
    const [client, same] = [clientOn(store), payment()];
    return () => repeat(() => client.fetch('/transfers', same), size, size);
  },
  'fetch, all in one group'(store, size) {
    const client = clientOn(store);
    return () => repeat(() => client.fetch('/transfers', payment({ group: 'cart' })), size, size);
  },
  async 'fetch, with 10 subscribers to as many more'(store, size) {
    await strand(store, size);
    const client = clientOn(store);
    const stops = Array.from({ length: 10 }, () => client.subscribe(() => {}));
    return () => paying(client, size)().then(() => stops.map((stop) => stop()));
  },
  'enqueue, until delivered': (store, size) => () =>
    new Promise((resolve) => {
      let left = size;
      const client = clientOn(store, { onOutcome: () => --left || resolve() });
      repeat(() => client.enqueue('/transfers', payment()), size, 64);
    }),
  async resume(store, size) {
    await strand(store, size);
    return clientOn(store).resume;
  },
  async list(store, size) {
    await strand(store, size);
    return clientOn(store).list;
  },
  async getRequest(store, size) {
    const [ids, client] = [await strand(store, size), clientOn(store)];
    return () => repeat((index) => client.getRequest(ids[index]), size, 64);
  },
  async forget(store, size) {
    const [ids, client] = [await strand(store, size), clientOn(store)];
    return () => repeat((index) => client.forget(ids[index], { force: true }), size, 64);
  },
  async clear(store, size) {
    await strand(store, size);
    return () => clientOn(store).clear({ force: true });
  },
  async 'resumeTenants, 3 operations each'(store, size) {
    await repeat((index) => strand(store, 3, { scope: `tenant:${index}` }), size / 3, 16);
    return () =>
      resumeTenants({ store, clientOptions: () => ({ baseUrl: ORIGIN, fetch: instantApi }) });
  },
};

async function microsecondsEach(setUp) {
  const costs = [];
  // The first size runs twice, and its warm-up is dropped.
  for (const size of [SIZES[0], ...SIZES])
    costs.push(((await milliseconds(await setUp(size))) * 1000) / size);
  return costs.slice(1);
}

async function mswKit() {
  const answer = () => HttpResponse.json({ status: 'paid' }, { status: 201 });
  const server = setupServer(
    http.post(`${ORIGIN}/plain`, answer),
    http.post(`${ORIGIN}/kit`, idempotentMock(answer)),
  );
  server.listen({ onUnhandledRequest: 'error' });
  const client = clientOn(memoryStore(), { fetch: undefined });
  const through = (path) =>
    microsecondsEach((size) => () => repeat(() => client.fetch(path, payment()), size, 64));
  const rows = [
    ['a plain handler', ...(await through('/plain'))],
    ['idempotentMock', ...(await through('/kit'))],
  ];
  server.close();
  printTable('Calls through msw, µs each', ['', ...SIZES], rows);
}

async function commandLine({ locate, open }) {
  const time = (...args) =>
    milliseconds(() => execFileSync(process.execPath, args, { maxBuffer: 2 ** 30, stdio: 'pipe' }));
  const rows = [
    ['node with nothing to do', await time('-e', '')],
    ['key', await time('dist/cli.js', 'key')],
  ];
  for (const size of [300, 30_000]) {
    const directory = locate('file');
    const store = await open('file', directory);
    const [id] = await strand(store, size);
    await store.close();
    rows.push([`list of ${size}`, await time('dist/cli.js', 'list', '--dir', directory)]);
    rows.push([
      `forget among ${size}`,
      await time('dist/cli.js', 'forget', id, '--force', '--dir', directory),
    ]);
  }
  printTable('The command line', ['', 'ms'], rows);
}

export const run = () =>
  withStorage(async (storage) => {
    const kinds = Object.keys(OPENERS);
    const rows = [];
    for (const [name, setUp] of Object.entries(CASES)) {
      const row = [name];
      for (const kind of kinds)
        row.push(
          ...(await microsecondsEach(async (size) => setUp(await storage.open(kind), size))),
        );
      rows.push(row);
    }
    const columns = kinds.flatMap((kind) => SIZES.map((size) => `${kind}, ${size}`));
    printTable('Methods, with no network: µs per operation', ['', ...columns], rows);
    await mswKit();
    await commandLine(storage);
  });
