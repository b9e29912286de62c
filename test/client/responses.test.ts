import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { failure, ONCE, pay, setup, states } from './support/setup.js';

const describeResponse = async (response) => ({
  status: response.status,
  statusText: response.statusText,
  ok: response.ok,
  url: response.url,
  type: response.headers.get('content-type'),
  note: response.headers.get('x-note'),
  body: [...new Uint8Array(await response.arrayBuffer())],
});

test.each([
  ['JSON', { status: 201, body: { ok: 1 }, headers: { 'x-note': ['a', 'b'] } }],
  ['bytes with no type', { status: 200, body: new Uint8Array([0, 255, 254, 0xc3]) }],
  ['an empty 200', { status: 200 }],
  ['a 204', { status: 204 }],
  ['a 205', { status: 205 }],
  ['a 299', { status: 299, statusText: '', body: 'x' }],
  ['a Latin-1 status line', { status: 201, statusText: 'Créé', body: 'x' }],
  ['a Latin-1 header', { status: 201, headers: { 'x-note': 'Zoë' } }],
  ['gzip', { status: 200, headers: { 'content-encoding': 'gzip' }, body: gzipSync('paid') }],
])('%s reads as from the platform: live, cloned, delivered and as a receipt', async (_, commit) => {
  const seen = [];
  const { gateway, client, open } = await setup({ onOutcome: (o) => seen.push(o.response) });
  gateway.always({ commit });
  const url = `${gateway.url}/transfers`;
  const expected = await describeResponse(await fetch(url, { method: 'POST' }));

  const live = await pay(client, { id: 'order' });
  seen.push(live.clone(), live, await pay(open(), { id: 'order' }));
  expect(seen.every((response) => response instanceof Response)).toBe(true);
  expect(await Promise.all(seen.map(describeResponse))).toEqual(Array(4).fill(expected));
  expect(gateway.requests).toHaveLength(2);
});

test('the live caller gets cookies and tokens in response headers, and the store does not', async () => {
  const { gateway, client, store } = await setup({ onOutcome() {} });
  const headers = { 'set-cookie': ['a=SECRET', 'b=SECRET'], 'x-auth-token': 'SECRET' };
  gateway.script({ commit: { status: 201, headers } });
  const response = await pay(client, { id: 'order' });
  expect(response.headers.getSetCookie()).toEqual(headers['set-cookie']);
  expect(response.headers.get('x-auth-token')).toBe('SECRET');
  expect(store.history()).not.toContain('SECRET');
});

test.each([600, 999])('a status of %i is no outcome', async (status) => {
  const { gateway, open } = await setup();
  const client = open(ONCE);
  gateway.script({ front: { status, body: 'denied' } });
  const error = await failure(pay(client, { id: 'order' }));
  expect([error.name, error.response.status]).toEqual(['OutcomeUnknownError', status]);
  expect(await error.response.text()).toBe('denied');
  expect(Object.keys(await states(client))).toEqual(['order']);
});

test('a body that does not decompress is a lost response', async () => {
  const { gateway, client } = await setup();
  const headers = { 'content-encoding': 'gzip' };
  gateway.script({ front: { status: 200, headers, body: 'not gzip' } });
  expect(await (await pay(client)).json()).toEqual({ charge: 1 });
  expect(gateway.keys()).toHaveLength(1);
});

test.each(['soon', '-5', '', 'Thu, 01 Jan 1970 00:00:00 GMT'])(
  'a Retry-After of "%s" leaves the ordinary backoff',
  async (value) => {
    const { gateway, client } = await setup();
    gateway.script({ front: { status: 503, headers: { 'retry-after': value } } });
    expect((await pay(client)).status).toBe(201);
  },
);
