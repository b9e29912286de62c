import { isOutcomeUnknown } from 'surefetch';
import { expect, test } from 'vitest';
import { API, mockApi, rejection, testClient } from './support.js';

const serve = mockApi();
const payment = { method: 'POST', json: { amount: 5 }, id: 'order:1' };

/** What a plain `fetch` makes of one request. */
async function experience(mock) {
  const init = { method: 'POST', redirect: 'manual' };
  const response = await fetch(`${API}/payments`, init).catch(() => undefined);
  const whole = await response?.text().then(Boolean, () => 'cut');
  return [response?.status, whole === 'cut', mock.effects];
}

test.each([
  ['none', 201, false, 1],
  ['lose-request', undefined, false, 0],
  ['in-progress', 409, false, 0],
  ['unavailable', 503, false, 0],
  ['unauthorized', 401, false, 0],
  ['redirect', 302, false, 0],
  ['decline', 402, false, 0],
  ['lose-response', undefined, false, 1],
  ['cut-body', 201, true, 1],
  ['bad-gateway', 502, false, 1],
])('%s: status %s, body cut %s, %i effects', async (fault, ...expected) => {
  const mock = serve();
  mock.script(fault);
  expect(await experience(mock)).toEqual(expected);
});

test('a stalled body delivers its first half', async () => {
  const mock = serve();
  mock.script('stall-body');
  const { body } = await fetch(`${API}/payments`, { method: 'POST' });
  const { value } = await body.getReader().read();
  expect(new TextDecoder().decode(value)).toBe('{"char');
});

test('a response with no body to cut is lost whole', async () => {
  const mock = serve(() => new Response(null, { status: 204 }));
  mock.script('cut-body');
  expect(await experience(mock)).toEqual([undefined, false, 1]);
});

test('a scripted answer has its status, headers and body', async () => {
  serve().script({ status: 429, headers: { 'retry-after': '7' }, json: { slow: 'down' } });
  const response = await fetch(`${API}/payments`, { method: 'POST' });
  expect([response.status, response.headers.get('retry-after')]).toEqual([429, '7']);
  expect(await response.json()).toEqual({ slow: 'down' });
});

test('the client gets through a run of faults with one key and one effect', async () => {
  const mock = serve();
  mock.script('lose-request', 'lose-response', 'in-progress', 'cut-body', 'bad-gateway');
  const response = await testClient({ retry: { baseDelayMs: 1 } }).fetch('/payments', payment);
  expect(await response.json()).toEqual({ charge: 1 });
  expect([mock.requests.length, mock.keys.length, mock.effects]).toEqual([6, 1, 1]);
});

test.each(['hang', 'stall-body'])('%s lasts until the attempt times out', async (fault) => {
  const mock = serve();
  mock.always(fault);
  const client = testClient({ retry: { limit: 0 } });
  const error = await rejection(client.fetch('/payments', { ...payment, timeoutMs: 200 }));
  expect(error.cause.name).toBe('TimeoutError');
  await expect.poll(() => mock.effects).toBe(1);
  mock.always('none');
  expect(await (await client.fetch('/payments', payment)).json()).toEqual({ charge: 1 });
});

test('a decline is stored for its key, and another card gets a new key', async () => {
  const mock = serve();
  const client = testClient();
  mock.script('decline');
  expect((await client.fetch('/payments', payment)).status).toBe(402);
  const headers = { 'idempotency-key': mock.keys[0] };
  const repeat = await fetch(`${API}/payments`, { method: 'POST', headers, body: '{"amount":5}' });
  expect(repeat.status).toBe(402);
  expect((await client.fetch('/payments', payment)).status).toBe(201);
  expect([mock.keys.length, mock.effects]).toEqual([2, 1]);
});

test('the script comes before `always`', async () => {
  const mock = serve();
  mock.always('unauthorized');
  mock.script('lose-response');
  const error = await rejection(testClient().fetch('/payments', payment));
  expect([isOutcomeUnknown(error), error.code, mock.effects]).toEqual([true, 'held', 1]);
});
