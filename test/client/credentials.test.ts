import { expect, test, vi } from 'vitest';
import { openGateway } from '../support/open-gateway.js';
import { enqueue, failure, pay, setup, states, unknown } from './support/setup.js';

const NAMES = ['Authorization', 'Proxy-Authorization', 'Cookie', 'X-API-Key', 'X-Access-Token'];
NAMES.push('Client-Secret', 'X-Auth', 'X-Session-Id', 'Signature', 'X-CSRF', 'X-XSRF', 'Password');

test("a call's credentials go with each of its attempts, and never to the store", async () => {
  const { gateway, client, store } = await setup({ onOutcome() {} });
  const headers = Object.fromEntries(NAMES.map((name) => [name.toLowerCase(), 'SECRET']));
  gateway.script({ lose: 'drop' });
  await pay(client, { id: 'order', headers: NAMES.map((name) => [name, 'SECRET']) });
  expect(gateway.requests).toMatchObject([{ headers }, { headers }]);
  expect(store.history()).not.toContain('SECRET');
});

test('a token that rotates while offline: the new token, the old key, neither stored', async () => {
  const headers = (value) => async () => ({ authorization: value, 'x-tenant': value });
  const { gateway, open, strand, store } = await setup();
  const { key } = await strand({}, { front: 'drop' }, { headers: headers('SECRET-1') });
  await open({ headers: headers('SECRET-2') }).resume();
  expect(gateway.effects).toMatchObject([{ key, headers: await headers('SECRET-2')() }]);
  expect(store.history()).not.toContain('SECRET');
});

test.each([
  ['headers', (open, headers) => open({ headers }).resume()],
  ['a joining call', (open, headers) => pay(open(), { id: 'order', headers })],
])('one that had a credential is held unsent, until %s supplies it', async (_, supply) => {
  const { gateway, client, open, strand } = await setup({ headers: { authorization: 'other' } });
  const { key } = await strand({ id: 'order', headers: { 'X-Api-Key': 'old' } });
  const [{ error }] = await client.resume();
  expect(error).toMatchObject(unknown('held'));
  expect(error.message).toContain('x-api-key');
  expect([gateway.requests.length, await states(client)]).toEqual([1, { order: 'held' }]);

  await supply(open, { 'x-api-key': 'new' });
  expect(gateway.requests[1]).toMatchObject({ key, headers: { 'x-api-key': 'new' } });
});

test('headers that fail send nothing, and are tried again', async () => {
  const headers = vi.fn().mockRejectedValueOnce(new Error('no token yet'));
  const { gateway, client } = await setup({ headers });
  headers.mockResolvedValue({ authorization: 'a' });
  expect((await pay(client)).status).toBe(201);
  expect(gateway.requests).toMatchObject([{ headers: { authorization: 'a' } }]);
});

test.each(['scope', 'baseUrl'])('a client with another %s sees and sends nothing', async (name) => {
  const { gateway, client, open, strand } = await setup();
  const elsewhere = await openGateway();
  await pay(client, { id: 'paid' });
  await strand({ id: 'order' });
  const other = open({ [name]: name === 'scope' ? 'user:2' : elsewhere.url });
  other.start();
  expect([await other.list(), await other.resume()]).toEqual([[], []]);
  expect(await other.resume({ id: 'paid' })).toEqual([]);
  expect(await other.getRequest('order')).toBeUndefined();
  expect([gateway.requests.length, elsewhere.requests.length]).toEqual([2, 0]);

  for (const id of ['paid', 'order']) await pay(other, { id });
  expect(gateway.keys().length + elsewhere.keys().length).toBe(4);
  expect(await states(client)).toEqual({ order: 'pending' });
});

test("baseUrl's path is no part of whose operations these are", async () => {
  const { gateway, open, strand } = await setup();
  await strand({ id: 'order' });
  expect(await states(open({ baseUrl: `${gateway.url}/v2/` }))).toEqual({ order: 'pending' });
});

test.each(['user:2', null, undefined])('while currentScope is %s, it is held', async (other) => {
  const currentScope = vi.fn().mockResolvedValueOnce('user:1').mockResolvedValue(other);
  const { gateway, client } = await setup({ currentScope });
  gateway.script({ lose: 'drop' });
  expect(await failure(pay(client, { id: 'a' }))).toMatchObject(unknown('held'));
  await enqueue(client, { id: 'b' });
  await expect.poll(() => states(client)).toEqual({ a: 'held', b: 'held' });
  expect(gateway.requests).toHaveLength(1);

  currentScope.mockResolvedValue('user:1');
  await client.resume();
  expect([gateway.effects.length, await client.list()]).toEqual([2, []]);
});
