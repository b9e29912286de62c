import { expect, test, vi } from 'vitest';
import { latch } from '../support/gateway.js';
import {
  DAY,
  enqueue,
  jumpClock,
  ONCE,
  pay,
  setup,
  states,
  UNAVAILABLE,
  unknown,
} from './support/setup.js';
import { created, setupVirtual } from './support/virtual.js';

const member = (id, group = 'g') => ({ id, group, json: id });
const order = (requests) => requests.map(({ text }) => JSON.parse(text)).join('');

test('calls made in one tick go one at a time, in order, through failures', async () => {
  const { gateway, client } = await setup();
  gateway.script({ delayMs: 20 }, UNAVAILABLE, { lose: 'drop' }, {}, { decline: true });
  const calls = [...'abcde'].map((id, index) => (index % 2 ? enqueue : pay)(client, member(id)));
  await Promise.all(calls);
  expect([order(gateway.requests), gateway.peak()]).toEqual(['abbbcde', 1]);
});

test('a body that is slow to read keeps its place', async () => {
  const { gateway, client } = await setup();
  const slow = new TransformStream();
  const calls = [
    pay(client, { group: 'g', json: undefined, body: slow.readable }),
    pay(client, member('b')),
  ];
  await pay(client, member('x', 'other'));
  await new Response('"a"').body.pipeTo(slow.writable);
  await Promise.all(calls);
  expect(order(gateway.requests)).toBe('xab');
});

test('after a reload, C is added while A and B resume and A fails once', async () => {
  const { gateway, client, open, strand } = await setup();
  await strand(member('a'), { front: 'drop' });
  const earlier = open();
  await enqueue(earlier, member('b'));
  await earlier.close();
  const answer = latch();
  gateway.script({ ...UNAVAILABLE, before: answer.opened });
  const resuming = client.resume();
  await gateway.received(2);
  const paying = pay(open(), member('c'));
  answer.open();
  await Promise.all([resuming, paying]);
  expect(order(gateway.requests)).toBe('aaabc');
});

test('the order is that of creation, whatever the clock or the ids say', async () => {
  const { gateway, client, open, strand } = await setup();
  await strand(member('z'), { front: 'drop' });
  const earlier = open();
  for (const id of 'yx') {
    jumpClock(-60_000);
    await enqueue(earlier, member(id));
  }
  await earlier.close();
  await client.resume();
  expect(order(gateway.effects)).toBe('zyx');
});

test.each([
  ['pending', 503, 0],
  ['held', 302, 0],
  ['expired', 503, DAY],
])('a head that is %s blocks its own group, until it is forgotten', async (state, status, ms) => {
  const { client, open, api, finish } = await setupVirtual();
  api.answer = () => new Response(null, { status });
  await finish(pay(open(ONCE), member('a')));
  vi.setSystemTime(Date.now() + ms);
  api.answer = created;
  const blocked = { error: unknown('blocked'), at: ms + 60_000 };
  expect(await finish(pay(client, member('b')))).toMatchObject(blocked);
  expect([api.sent.length, await states(client)]).toEqual([1, { a: state, b: 'pending' }]);

  for (const init of [member('c', 'other'), {}]) expect((await pay(client, init)).ok).toBe(true);
  expect((await pay(open({ scope: 'user:2' }), member('b'))).ok).toBe(true);
  await client.forget('a', { force: true });
  expect((await finish(client.resume())).value).toMatchObject([{ status: 'succeeded' }]);
});

test('resume() reports those behind a held head as blocked, and sends none of them', async () => {
  const { gateway, client, strand } = await setup();
  await strand(member('a'));
  await enqueue(client, member('b'));
  gateway.always({ front: { status: 401 } });
  const codes = (await client.resume()).map(({ error }) => error.code);
  expect([codes, order(gateway.requests)]).toEqual([['held', 'blocked'], 'aa']);
});

test('a head whose outcome is known blocks nobody, even if it is undelivered', async () => {
  const { gateway, client } = await setup({ onOutcome: () => Promise.reject(), onError() {} });
  for (const id of 'ab') await pay(client, member(id));
  expect(order(gateway.effects)).toBe('ab');
});

test('different groups go side by side', async () => {
  const { gateway, client } = await setup();
  gateway.always({ before: gateway.received(3) });
  await Promise.all([...'abc'].map((id) => pay(client, member(id, id))));
  expect(gateway.peak()).toBe(3);
});

test('start() drains a long group that was enqueued offline, in order', async () => {
  const { client, api, pass } = await setupVirtual();
  const keys = [];
  client.start();
  for (let n = 0; n < 100; n++) keys.push((await enqueue(client, member(`${n}`))).key);
  await pass(300_000);
  expect(new Set(api.sent.map(({ key }) => key)).size).toBe(1);
  api.sent.length = 0;
  api.answer = () => new Promise((resolve) => setTimeout(resolve, 1000, created()));
  await pass(300_000);
  expect(api.sent.map(({ key }) => key)).toEqual(keys);
});
