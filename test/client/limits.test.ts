import { expect, test } from 'vitest';
import { enqueue, failure, notSent, pay, setup, states, unknown } from './support/setup.js';

const MIB = 2 ** 20;
const post = (client, body) => client.fetch('/transfers', { method: 'POST', body });

function endless() {
  const source = { pulled: 0, cancelled: false };
  source.stream = new ReadableStream({
    pull(stream) {
      source.pulled += 100;
      stream.enqueue(new Uint8Array(100));
    },
    cancel() {
      source.cancelled = true;
    },
  });
  return source;
}

test('a request may be 10 MiB, and not a byte more', async () => {
  const { gateway, client } = await setup();
  const tooLarge = post(client, new Uint8Array(10 * MIB + 1));
  await expect(tooLarge).rejects.toMatchObject(notSent('too_large'));
  await post(client, new Uint8Array(10 * MIB));
  expect(gateway.requests.map(({ bytes }) => bytes.length)).toEqual([10 * MIB]);
});

test.each([
  ['text, counted in bytes', () => '€'.repeat(334)],
  ['a Blob', () => new Blob(['x'.repeat(1001)])],
  ['URLSearchParams', () => new URLSearchParams({ a: 'x'.repeat(999) })],
])('maxRequestBytes refuses %s', async (_, body) => {
  const { gateway, client, store } = await setup({ maxRequestBytes: 1000 });
  const error = await failure(post(client, body()));
  expect(error).toMatchObject(notSent('too_large'));
  expect(error.message).toContain('maxRequestBytes');
  expect([gateway.requests, store.changes]).toEqual([[], []]);
});

test('an endless request is cancelled at the limit', async () => {
  const { client } = await setup({ maxRequestBytes: 1000 });
  const source = endless();
  await expect(post(client, source.stream)).rejects.toMatchObject(notSent('too_large'));
  expect(source).toMatchObject({ cancelled: true, pulled: expect.toSatisfy((n) => n < 1500) });
});

test('an endless response is cancelled at the limit', async () => {
  const source = endless();
  const fetch = async () => new Response(source.stream);
  const { client } = await setup({ maxResponseBytes: 1000, fetch });
  await expect(pay(client)).rejects.toMatchObject(unknown('held'));
  expect(source).toMatchObject({ cancelled: true, pulled: expect.toSatisfy((n) => n < 1500) });
});

test('a response over 32 MiB is held until a client with a higher limit resumes it', async () => {
  const { gateway, client, open } = await setup();
  gateway.script({ commit: { status: 201, body: new Uint8Array(32 * MIB + 1) } });
  const error = await failure(pay(client));
  expect(error).toMatchObject(unknown('held'));
  expect(error.message).toContain('maxResponseBytes');
  const [{ response }] = await open({ maxResponseBytes: 32 * MIB + 1 }).resume();
  expect((await response.arrayBuffer()).byteLength).toBe(32 * MIB + 1);
  expect(gateway.effects).toHaveLength(1);
});

test('a full store refuses new operations, and still serves its ids', async () => {
  const { gateway, client, open, strand } = await setup({ maxOperations: 2 });
  await pay(client, { id: 'paid' });
  for (const id of ['a', 'b']) await strand({ id });
  const reloaded = open();
  await expect(pay(reloaded)).rejects.toMatchObject(notSent('store_full'));
  expect(gateway.requests).toHaveLength(3);
  expect((await pay(reloaded, { id: 'paid' })).status).toBe(201);
  expect((await pay(reloaded, { id: 'a' })).status).toBe(201);
  expect((await pay(reloaded, { id: 'c' })).status).toBe(201);
});

test('a burst cannot overshoot maxOperations', async () => {
  const { gateway, client } = await setup({ maxOperations: 3 });
  gateway.always({ lose: 'hang' });
  const results = await Promise.allSettled(Array.from({ length: 20 }, () => enqueue(client)));
  const refusals = results.flatMap(({ reason }) => reason ?? []);
  expect(refusals).toMatchObject(Array(17).fill(notSent('store_full')));
  expect(Object.keys(await states(client))).toHaveLength(3);
});

test('finished operations and receipts take no room', async () => {
  const { gateway, client } = await setup({ maxOperations: 1 });
  for (const id of ['a', 'b', undefined, 'c']) await pay(client, { id });
  expect(gateway.effects).toHaveLength(4);
});
