import { expect, test, vi } from 'vitest';
import { latch } from '../support/gateway.js';
import { enqueue, pay, setup } from './support/setup.js';
import { never } from './support/store.js';
import { created, offline, setupVirtual } from './support/virtual.js';

/** Saves `count` operations through a client whose requests never leave. */
async function fill({ open }, count) {
  const earlier = open({ fetch: never });
  await Promise.all(Array.from({ length: count }, (_, n) => enqueue(earlier, { json: n })));
  await earlier.close();
}

test.each([
  ['resume()', {}, 16, (client) => client.resume()],
  ['start()', { concurrency: 3 }, 3, (client) => client.start()],
])(
  '%s with %o keeps %i in flight, and a live call does not queue',
  async (_, options, width, drain) => {
    const context = await setup(options);
    const { gateway, client } = context;
    await fill(context, 60);
    const answer = latch();
    gateway.script(...Array(width).fill({ before: answer.opened }));
    const draining = drain(client);
    await gateway.received(width);
    await pay(client);
    expect(gateway.requests).toHaveLength(width + 1);
    answer.open();
    await draining;
    await expect.poll(() => client.list()).toEqual([]);
    expect([gateway.effects.length, gateway.peak()]).toEqual([61, width + 1]);
  },
);

test('10 000 pending against a dead server are no storm, and all finish once it is back', async () => {
  const context = await setupVirtual();
  const { client, api, pass, store, scope } = context;
  await fill(context, 10_000);
  api.answer = offline;
  client.start();
  await pass(120_000);
  expect(api.sent.length).toBeLessThan(500);

  api.sent.length = 0;
  api.answer = created;
  await pass(120_000);
  expect([api.sent.length, await store.count(scope)]).toEqual([10_000, 0]);
});

test('resume() of a backlog against a dead server ends by its deadline, with all unknown', async () => {
  const context = await setupVirtual();
  await fill(context, 1000);
  const { value, at } = await context.finish(context.client.resume());
  expect(value.filter(({ status }) => status === 'unknown')).toHaveLength(1000);
  expect(at).toBeLessThanOrEqual(60_000);
  expect(context.api.sent.length).toBeLessThan(300);
});

test('resume() finishes a healthy backlog that takes longer than one deadline', async () => {
  const context = await setupVirtual();
  await fill(context, 200);
  context.api.answer = () => new Promise((resolve) => setTimeout(resolve, 10_000, created()));
  const { value } = await context.finish(context.client.resume());
  expect(value.filter(({ status }) => status === 'succeeded')).toHaveLength(200);
  expect(context.api.sent).toHaveLength(200);
});

test('a crowd that always fails does not starve the one behind it', async () => {
  const onOutcome = vi.fn();
  const context = await setupVirtual({ onOutcome });
  const { client, open, api, pass, finish } = context;
  await fill(context, 500);
  const { error } = await finish(pay(open({ retry: { limit: 0 } })));
  api.answer = ({ key }) => (key === error.operation.key ? created() : offline());
  client.start();
  await pass(900_000);
  expect(onOutcome).toHaveBeenCalledOnce();
});
