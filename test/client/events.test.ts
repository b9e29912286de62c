import { expect, test, vi } from 'vitest';
import { DAY, failure, jumpClock, pay, setup, UNAVAILABLE } from './support/setup.js';

async function setupEvents() {
  const events = [];
  const context = await setup({ onEvent: (event) => events.push(event) });
  return { ...context, events, types: () => events.splice(0).map(({ type }) => type) };
}

test('they tell each step, and hold no body, query, meta or credential', async () => {
  const { gateway, client, events } = await setupEvents();
  gateway.script({ front: 'drop' }, UNAVAILABLE, { commit: { status: 201, body: 'SECRET' } });
  const init = { body: 'SECRET', meta: 'SECRET', headers: { authorization: 'SECRET' } };
  await client.fetch('/transfers?q=SECRET', { ...init, method: 'POST', id: 'order' });
  const waitMs = expect.toSatisfy((ms) => ms > 0);
  expect(events).toMatchObject([
    { type: 'saved' },
    { type: 'attempt', attempts: 1 },
    { type: 'retry', waitMs, httpStatus: undefined },
    { type: 'attempt', attempts: 2 },
    { type: 'retry', waitMs, httpStatus: 503 },
    { type: 'attempt', attempts: 3 },
    { type: 'settled', status: 'succeeded', httpStatus: 201 },
  ]);
  const common = { id: 'order', key: gateway.keys()[0], method: 'POST', path: '/transfers' };
  expect(events).toMatchObject(Array(7).fill(common));
  expect(JSON.stringify(events)).not.toContain('SECRET');
});

test('saved counts no attempt, since none has been made', async () => {
  const { client, events } = await setupEvents();
  await pay(client);
  expect(events[0]).toMatchObject({ type: 'saved', attempts: 0 });
});

test('held and expired are told once each', async () => {
  const { gateway, client, types } = await setupEvents();
  gateway.script({ redirect: '/login' });
  await failure(pay(client));
  expect(types()).toEqual(['saved', 'attempt', 'held']);
  jumpClock(DAY);
  await client.resume();
  await client.resume();
  expect(types()).toEqual(['expired']);
});

test('the last attempt is followed by exhausted, not by a retry', async () => {
  const { strand, types } = await setupEvents();
  await strand();
  expect(types()).toEqual(['saved', 'attempt', 'exhausted']);
});

test('a second click, a receipt and a read add none', async () => {
  const { client, types } = await setupEvents();
  await Promise.all([pay(client, { id: 'order' }), pay(client, { id: 'order' })]);
  await pay(client, { id: 'order' });
  await client.fetch('/balance');
  expect(types()).toEqual(['saved', 'attempt', 'settled']);
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', async () => JSON.parse('{')],
])('an onEvent that %s disturbs nothing', async (_, onEvent) => {
  const onError = vi.fn();
  const { gateway, client } = await setup({ onEvent, onError });
  expect([(await pay(client)).status, gateway.requests.length]).toEqual([201, 1]);
  expect(onError).toHaveBeenCalledWith(expect.any(SyntaxError));
});
