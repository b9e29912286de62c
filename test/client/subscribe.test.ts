import { expect, test, vi } from 'vitest';
import { latch } from '../support/gateway.js';
import { enqueue, pay, setup } from './support/setup.js';
import { never } from './support/store.js';
import { setupVirtual } from './support/virtual.js';

function listen(client) {
  const calls = [];
  const stop = client.subscribe((all) => calls.push(all.map(({ id, state }) => `${id} ${state}`)));
  return { calls, stop, shows: (...expected) => expect.poll(() => calls.at(-1)).toEqual(expected) };
}

test.each(['this', 'another'])('it follows the changes of %s client', async (which) => {
  const { gateway, client, open, strand } = await setup();
  const actor = which === 'this' ? client : open();
  await strand({ id: 'old' });
  const { calls, shows } = listen(client);
  expect(calls).toEqual([]);
  await shows('old pending');
  await actor.forget('old', { force: true });
  await shows();

  const answer = latch();
  gateway.script({ before: answer.opened, front: { status: 401 } });
  await enqueue(actor, { id: 'new' });
  await shows('new pending');
  answer.open();
  await shows('new held');
  await actor.resume();
  await shows();
});

test('it follows its own client on a store that cannot be watched', async () => {
  const { client, store, gateway } = await setup();
  store.watch = undefined;
  const { shows } = listen(client);
  await shows();
  gateway.script({ redirect: '/login' });
  await enqueue(client, { id: 'order' });
  await shows('order held');
});

test('a late listener gets the list too, and unsubscribing stops only its own', async () => {
  const { client, store, strand } = await setup();
  const first = listen(client);
  await first.shows();
  const second = listen(client);
  await second.shows();
  first.stop();
  first.stop();
  await strand({ id: 'order' });
  await second.shows('order pending');
  second.stop();
  expect([first.calls, store.watchers.size]).toEqual([[[]], 0]);
});

test('a listener that throws disturbs neither payments nor other listeners', async () => {
  const onError = vi.fn();
  const { client } = await setup({ onError });
  client.subscribe(() => JSON.parse('{'));
  const { shows } = listen(client);
  expect((await pay(client)).status).toBe(201);
  await shows();
  expect(onError).toHaveBeenCalledWith(expect.any(SyntaxError));
});

test('a listener that sorts or empties its list does not change what others get', async () => {
  const { client, strand } = await setup();
  await strand({ id: 'order' });
  client.subscribe((operations) => operations.pop());
  const { calls } = listen(client);
  await expect.poll(() => calls.length).toBe(1);
  expect(calls).toEqual([['order pending']]);
});

test('it is quiet while nothing changes', async () => {
  const { client, api, pass } = await setupVirtual();
  api.answer = never;
  await enqueue(client, { id: 'order' });
  await pass(10);
  const { calls } = listen(client);
  await pass(20_000);
  expect(calls).toEqual([['order pending']]);
});

test('with start(), it tells of an operation that expires while it is held', async () => {
  const { client, finish, pass } = await setupVirtual({ currentScope: () => 'user:2' });
  client.start();
  await pass(0);
  await finish(pay(client, { id: 'order', expiresInMs: 60_000 }));
  const { calls } = listen(client);
  await pass(180_000);
  expect(calls).toEqual([['order held'], ['order expired']]);
});

test('it tells of an operation that expires while nothing else happens', async () => {
  const { client, finish, pass } = await setupVirtual({ retry: { limit: 0 } });
  await finish(pay(client, { id: 'order', expiresInMs: 60_000 }));
  const { calls } = listen(client);
  await pass(120_000);
  expect(calls).toEqual([['order pending'], ['order expired']]);
});
