import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { failure, ONCE, pay, setup } from './support/setup.js';

const BINARY = [0, 255, 128, 13, 10, 0xc3];
const bytes = () => new Uint8Array(BINARY);
const post = (client, init) => client.fetch('/transfers', { method: 'POST', ...init });
const streamOf = (...chunks) => ReadableStream.from(chunks);

function form() {
  const data = new FormData();
  data.set('amount', '100');
  data.set('invoice', new Blob([bytes()]), 'invoice.pdf');
  return data;
}

test.each([
  ['a string', () => ({ body: '\uFEFF€ 💳' }), '\uFEFF€ 💳', 'text/plain;charset=UTF-8'],
  ['JSON', () => ({ json: { to: 'Zoë' } }), '{"to":"Zoë"}', 'application/json'],
  ['JSON null', () => ({ json: null }), 'null', 'application/json'],
  ['JSON of a given type', () => ({ json: 0, headers: { 'Content-Type': 'a/b' } }), '0', 'a/b'],
  [
    'URLSearchParams',
    () => ({ body: new URLSearchParams({ a: 'b c' }) }),
    'a=b+c',
    'application/x-www-form-urlencoded;charset=UTF-8',
  ],
  ['a Blob', () => ({ body: new Blob([bytes()], { type: 'a/b' }) }), BINARY, 'a/b'],
  ['an ArrayBuffer', () => ({ body: bytes().buffer }), BINARY, undefined],
  ['a pooled Buffer', () => ({ body: Buffer.from('abc') }), 'abc', undefined],
  ['part of a buffer', () => ({ body: new DataView(bytes().buffer, 1, 2) }), [255, 128], undefined],
  ['a stream', () => ({ body: streamOf(bytes(), bytes()) }), [...BINARY, ...BINARY], undefined],
  ['a Node stream', () => ({ body: Readable.from([Buffer.from('ab')]) }), 'ab', undefined],
  ['nothing', () => ({}), '', undefined],
])('%s is sent as the same bytes, live and resumed', async (_, init, expected, type) => {
  const { gateway, client, open } = await setup();
  gateway.script({ front: 'drop' }, { lose: 'drop' });
  await failure(post(open({ retry: { limit: 1, baseDelayMs: 1 } }), init()));
  expect(await client.resume()).toMatchObject([{ status: 'succeeded' }]);
  const sent = gateway.requests.map((seen) => [seen.bytes, seen.headers['content-type']]);
  expect(sent).toEqual(Array(3).fill([Buffer.from(expected), type]));
});

test('FormData keeps its boundary, and equal FormData is an equal body', async () => {
  const { gateway, client, open } = await setup();
  gateway.script({ lose: 'drop' });
  await failure(post(open(ONCE), { id: 'order', body: form() }));
  const changed = form();
  changed.set('amount', '101');
  expect((await failure(post(client, { id: 'order', body: changed }))).code).toBe('id_conflict');
  expect((await post(client, { id: 'order', body: form() })).status).toBe(201);

  const [first, second] = gateway.requests;
  expect(second.bytes).toEqual(first.bytes);
  const parsed = await new Response(second.bytes, { headers: second.headers }).formData();
  expect([...new Uint8Array(await parsed.get('invoice').arrayBuffer())]).toEqual(BINARY);
});

test('a Request gives its method, headers and body to every attempt', async () => {
  const { gateway, client } = await setup();
  gateway.script({ lose: 'drop' });
  const init = { method: 'PUT', headers: { 'x-a': '1' }, body: streamOf(bytes()), duplex: 'half' };
  expect((await client.fetch(new Request(gateway.url, init))).status).toBe(201);
  const sent = { method: 'PUT', headers: { 'x-a': '1' }, bytes: Buffer.from(BINARY) };
  expect(gateway.requests).toMatchObject([sent, sent]);
});

test('init wins over a Request, as in fetch', async () => {
  const { gateway, client } = await setup();
  const request = new Request(gateway.url, { method: 'POST', body: 'old' });
  await client.fetch(request, { method: 'PATCH', body: 'new' });
  expect(gateway.requests).toMatchObject([{ method: 'PATCH', text: 'new' }]);
});

test('what the caller changes after the call changes nothing', async () => {
  const { gateway, client, open } = await setup();
  const init = { body: bytes(), headers: new Headers({ 'x-a': '1' }), meta: { n: 1 } };
  gateway.script({ lose: 'drop' });
  const paying = failure(post(open(ONCE), init));
  init.body.fill(7);
  init.headers.set('x-a', '2');
  init.meta.n = 2;
  await paying;
  expect(await client.resume()).toMatchObject([{ operation: { meta: { n: 1 } } }]);
  const sent = { headers: { 'x-a': '1' }, bytes: Buffer.from(BINARY) };
  expect(gateway.requests).toMatchObject([sent, sent]);
});

test('the credentials mode is kept for a resume', async () => {
  const modes = [];
  const spy = (url, init) => {
    modes.push(init.credentials);
    return fetch(url, init);
  };
  const { client, strand } = await setup({ fetch: spy });
  await strand({ credentials: 'include' });
  await client.resume();
  expect(modes).toEqual(['include', 'include']);
});

test("a call's headers win over the client's, which win over a string's implied type", async () => {
  const headers = { 'content-type': 'application/json', 'x-a': 'client', 'x-b': 'client' };
  const { gateway, client } = await setup({ headers });
  await post(client, { body: '{"amount":100}', headers: { 'X-A': 'call' } });
  expect(gateway.requests[0].headers).toMatchObject({ ...headers, 'x-a': 'call' });
});

test('a stale Content-Length does not break the request', async () => {
  const { gateway, client } = await setup();
  await pay(client, { headers: { 'Content-Length': '3' } });
  expect(gateway.effects).toMatchObject([{ text: '{"amount":100}' }]);
});

test('a body that cannot be read fails the call and leaves nothing', async () => {
  const { gateway, client, store } = await setup();
  const used = new Request(gateway.url, { method: 'POST', body: 'x' });
  await used.text();
  await expect(client.fetch(used)).rejects.toThrow(TypeError);
  await expect(post(client, { body: streamOf('text') })).rejects.toThrow(TypeError);
  const broken = new ReadableStream({ pull: (stream) => stream.error(new Error('disk gone')) });
  await expect(post(client, { body: broken })).rejects.toThrow('disk gone');
  const stalled = post(client, { body: new ReadableStream(), timeoutMs: 50 });
  await expect(stalled).rejects.toMatchObject({ name: 'TimeoutError' });
  expect([gateway.requests, store.changes]).toEqual([[], []]);
});
