import { notWritten } from 'surefetch';
import { expect, test, vi } from 'vitest';
import { latch } from '../support/gateway.js';
import {
  enqueue,
  failure,
  ONCE,
  pay,
  setup,
  sleep,
  states,
  UNAVAILABLE,
  unknown,
} from './support/setup.js';
import { never } from './support/store.js';
import { setupVirtual } from './support/virtual.js';

const id = 'order';
const broken = () => Promise.reject(notWritten(new Error('disk full')));

test('a generated id cannot be paid again, only resumed', async () => {
  const { gateway, client, strand } = await setup();
  const operation = await strand();
  await expect(pay(client, { id: operation.id })).rejects.toThrow(/resume\(\)/);
  expect(await client.resume({ id: operation.id })).toMatchObject([{ status: 'succeeded' }]);
  expect(gateway.effects).toHaveLength(1);
});

test.each(['count', 'write'])('a receipt answers although %s fails', async (method) => {
  const { gateway, client, store, open } = await setup();
  await pay(client, { id });
  store.faults[method] = broken;
  expect((await pay(open(), { id })).status).toBe(201);
  expect(gateway.requests).toHaveLength(1);
});

test('a second click joins the one in flight although the store has failed', async () => {
  const { gateway, client, store } = await setup();
  const { opened, open } = latch();
  gateway.script({ after: opened });
  const first = pay(client, { id });
  await expect.poll(() => gateway.effects).toHaveLength(1);
  store.faults.all = broken;
  const second = pay(client, { id });
  await sleep(20);
  store.heal();
  open();
  expect([(await first).status, (await second).status]).toEqual([201, 201]);
});

test('every click on a hung save is unknown, since the save may yet commit', async () => {
  const { client, store, finish } = await setupVirtual();
  store.faults.write = never;
  const { value } = await finish(Promise.all([1, 2, 3].map(() => failure(pay(client, { id })))));
  expect(value).toMatchObject(Array(3).fill(unknown('storage_failed')));
});

test('a call that is aborted while it looks its id up sends nothing', async () => {
  const { gateway, client, store, strand } = await setup();
  await strand({ id }, { redirect: '/login' });
  const controller = new AbortController();
  store.faults.get = (real) => {
    controller.abort();
    return real();
  };
  expect((await failure(pay(client, { id, signal: controller.signal }))).name).toBe('AbortError');
  await sleep(50);
  expect([gateway.requests.length, await states(client)]).toEqual([1, { order: 'held' }]);
});

test("a second click's answer ends the first click's backoff", async () => {
  const { gateway, client } = await setup({
    retry: { baseDelayMs: 1e6, maxDelayMs: 1e6, totalMs: 1e7 },
  });
  gateway.script(UNAVAILABLE);
  const first = pay(client, { id });
  await expect.poll(() => gateway.requests[0]?.status).toBe(503);
  await sleep(50);
  await pay(client, { id });
  expect((await first).status).toBe(201);
});

test('an onOutcome that outlasts its call does not block the next card', async () => {
  const dialog = latch();
  const onOutcome = ({ status }) => status === 'refused' && dialog.opened;
  const { gateway, client } = await setup({ onOutcome, retry: { totalMs: 1000 } });
  gateway.script({ decline: true });
  expect((await pay(client, { id })).verdict).toBe('refused');
  expect((await pay(client, { id })).verdict).toBe('succeeded');
  dialog.open();
  await expect.poll(client.list).toEqual([]);
});

test("a refusal that made way for another card is listed apart from that card's receipt", async () => {
  const onOutcome = async ({ status }) => {
    if (status === 'succeeded') return;
    await pay(client, { id });
    throw new Error('after the second card');
  };
  const { gateway, client } = await setup({ onOutcome, onError: vi.fn() });
  gateway.script({ decline: true });
  await pay(client, { id });
  const [listed] = await client.list();
  await client.forget(listed.id, { force: true });
  expect(await client.list()).toEqual([]);
  expect((await pay(client, { id })).status).toBe(201);
  expect(gateway.effects).toHaveLength(1);
});

test('forget stops the operation that it dropped, and not the next with its id', async () => {
  const { client, store, strand } = await setup(ONCE);
  await strand({ id }, UNAVAILABLE);
  let next = null;
  store.faults.write = async (real, { row }) => {
    const applied = await real();
    if (row || next) return applied;
    next = pay(client, { id });
    await sleep(1);
    return applied;
  };
  await client.forget(id, { force: true });
  expect((await next).status).toBe(201);
});

test("enqueue does not take another call's unfinished save for its own", async () => {
  const { client, store } = await setup();
  const disk = latch();
  store.faults.write = (real, { row }) => (row?.group ? disk.opened.then(real) : broken());
  const first = pay(client, { id, group: 'cart' });
  await expect.poll(() => store.changes).toHaveLength(1);
  expect(await failure(enqueue(client, { id }))).toMatchObject(unknown('storage_failed'));
  store.heal();
  disk.open();
  expect((await first).status).toBe(201);
});
