// No test here opens a connection: Node's fetch keeps timers of its own, which would be counted.
import { expect, test, vi } from 'vitest';
import { enqueue, pay } from './support/setup.js';
import { never } from './support/store.js';
import { created, setupVirtual } from './support/virtual.js';

test('none outlives a call, however it ends', async () => {
  const { client, api, finish } = await setupVirtual({ onOutcome() {} });
  const answers = [201, 402, 302, 503].map((status) => () => new Response(null, { status }));
  for (const answer of [...answers, never, created]) {
    api.answer = answer;
    await finish(Promise.allSettled([pay(client), client.fetch('/balance'), client.resume()]));
    expect(vi.getTimerCount()).toBe(0);
  }
});

test('none outlives a stopped start(), or an aborted read or resume()', async () => {
  const { client, finish, pass } = await setupVirtual();
  await finish(pay(client));
  const controller = new AbortController();
  const { signal } = controller;
  const calls = Promise.allSettled([
    client.fetch('/balance', { signal }),
    client.resume({ signal }),
  ]);
  const stop = client.start();
  await pass(1000);
  stop();
  controller.abort();
  await finish(calls);
  expect(vi.getTimerCount()).toBe(0);
});

test.each([
  ['waiting to retry', {}],
  ['in flight', { fetch: never }],
  ['in onOutcome', { fetch: async () => created(), onOutcome: never }],
])('none outlives close(), with work that is %s', async (_, options) => {
  const { client, finish, pass } = await setupVirtual({ ...options, concurrency: 1 });
  client.start();
  client.subscribe(() => {});
  for (const group of ['g', 'g', undefined]) await enqueue(client, { group });
  const calls = Promise.allSettled([pay(client), client.fetch('/balance'), client.resume()]);
  await pass(1000);
  expect(await finish(Promise.all([client.close(), calls]))).toMatchObject({ at: 1000 });
  expect(vi.getTimerCount()).toBe(0);
});
