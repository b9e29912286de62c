import { HttpResponse } from 'msw';
import { idempotentMock } from 'surefetch/testing';
import { expect, test } from 'vitest';
import { latch } from '../support/gateway.js';
import { API, mockApi } from './support.js';

const serve = mockApi();

const post = (key, { path = '/payments', ...init } = {}) =>
  fetch(API + path, {
    method: 'POST',
    body: '{"amount":5}',
    headers: key ? { 'idempotency-key': key } : {},
    ...init,
  });

test('a repeat gets the first status, headers and bytes, marked as a replay', async () => {
  const bytes = new Uint8Array([0, 255, 128]);
  const mock = serve(() => new Response(bytes, { status: 201, headers: { location: '/p/1' } }));
  expect((await post('a')).headers.has('idempotent-replayed')).toBe(false);
  for (const repeat of [await post('a'), await post('a')]) {
    expect(repeat.status).toBe(201);
    expect(repeat.headers.get('location')).toBe('/p/1');
    expect(repeat.headers.get('idempotent-replayed')).toBe('true');
    expect(new Uint8Array(await repeat.arrayBuffer())).toEqual(bytes);
  }
  expect(mock.effects).toBe(1);
});

test('a response with no body is replayed', async () => {
  const mock = serve(() => new HttpResponse(null, { status: 204 }));
  expect([(await post('a')).status, (await post('a')).status, mock.effects]).toEqual([204, 204, 1]);
});

test('the handler can read the request, and the test sees it too', async () => {
  const mock = serve(async ({ request }) => HttpResponse.json(await request.json()));
  expect(await (await post('a')).json()).toEqual({ amount: 5 });
  expect(mock.requests).toMatchObject([
    { key: 'a', method: 'POST', url: `${API}/payments`, body: '{"amount":5}' },
  ]);
});

test('each new key, and each request with no key, is an effect', async () => {
  const mock = serve();
  for (const key of ['a', 'b', undefined, undefined]) await post(key);
  expect([mock.effects, mock.keys]).toEqual([4, ['a', 'b']]);
});

test.each([
  ['body', { body: '{"amount":6}' }],
  ['longer body', { body: '{"amount":5} ' }],
  ['method', { method: 'PUT' }],
  ['query', { path: '/payments?x=1' }],
])('the same key with another %s is a mismatch', async (_, change) => {
  const mock = serve();
  await post('a');
  const response = await post('a', change);
  expect([response.status, (await response.json()).code]).toEqual([422, 'idempotency_mismatch']);
  expect(mock.effects).toBe(1);
});

test('concurrent duplicates run once, and the rest are told to wait', async () => {
  const mock = serve();
  const bank = latch();
  mock.script({ until: bank.opened });
  const first = post('a');
  await expect.poll(() => mock.requests.length).toBe(1);
  const duplicates = await Promise.all([post('a'), post('a')]);
  expect([duplicates.map(({ status }) => status), mock.effects]).toEqual([[409, 409], 0]);
  bank.open();
  expect([(await first).status, mock.effects]).toEqual([201, 1]);
});

test.each([
  ['a 503', () => new Response(null, { status: 503 })],
  ['a 429', () => new Response(null, { status: 429 })],
  ['a network error', () => HttpResponse.error()],
  ['an exception', () => Promise.reject(new Error('a bug in the handler'))],
])('%s from the handler frees the key', async (_, fail) => {
  let calls = 0;
  const mock = idempotentMock(() => (calls++ ? HttpResponse.json({}) : fail()));
  const request = new Request(API, { method: 'POST', headers: { 'idempotency-key': 'a' } });
  await mock({ request }).catch(() => {});
  expect([(await mock({ request })).status, mock.effects]).toEqual([200, 1]);
});

test('a refusal is stored, also when the handler throws it', async () => {
  let calls = 0;
  const mock = serve(() => {
    throw HttpResponse.json({ call: ++calls }, { status: 402 });
  });
  await post('a');
  expect([await (await post('a')).json(), mock.effects]).toEqual([{ call: 1 }, 0]);
});

test('`stores` chooses what is replayed', async () => {
  let calls = 0;
  serve(() => HttpResponse.json(++calls, { status: 402 }), { stores: ({ ok }) => ok });
  await post('a');
  expect(await (await post('a')).json()).toBe(2);
});

test.each([
  ['another header', 'X-Request-Id'],
  ['the body', async (request) => (await request.json()).key],
])('the key can be in %s', async (_, key) => {
  const mock = serve(undefined, { key });
  const init = { headers: { 'x-request-id': 'k' }, body: '{"key":"k"}' };
  await post(undefined, init);
  await post(undefined, init);
  expect([mock.effects, mock.keys]).toEqual([1, ['k']]);
});

test('a forgotten key runs again', async () => {
  const mock = serve();
  await post('a');
  mock.forgetKeys();
  await post('a');
  expect(mock.effects).toBe(2);
});

test('reset forgets everything, and a request from before it counts for nothing', async () => {
  const mock = serve();
  const bank = latch();
  mock.script({ until: bank.opened }, 'unavailable');
  mock.always('unavailable');
  const late = post('a');
  await expect.poll(() => mock.requests.length).toBe(1);
  mock.reset();
  bank.open();
  await late;
  expect([mock.effects, mock.requests]).toEqual([0, []]);
  expect([(await post('a')).status, mock.effects]).toEqual([201, 1]);
});

test('a resolver that returns nothing leaves the request to the next handler', async () => {
  const first = serve();
  serve(() => {});
  expect([(await post('a')).status, first.effects]).toEqual([201, 1]);
});

test('a resolver that returns plain data is told so', async () => {
  const mock = idempotentMock(() => ({ ok: true }));
  await expect(mock({ request: new Request(API) })).rejects.toThrow(/must return a Response/);
});

test('misuse is named where it is written', () => {
  expect(() => idempotentMock({})).toThrow(/takes a resolver/);
  for (const fault of ['lose_response', 'toString', 503, { status: 0 }, { until: 5 }, undefined]) {
    expect(() => serve().script(fault)).toThrow(/a fault is .* lose-response/);
  }
});
