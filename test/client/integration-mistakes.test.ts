import { expect, onTestFinished, test, vi } from 'vitest';
import { openGateway } from '../support/open-gateway.js';
import { pay, setup } from './support/setup.js';

test("another SDK's idempotencyKey option is refused, not ignored", async () => {
  const { gateway, client } = await setup();
  await expect(pay(client, { idempotencyKey: 'k' })).rejects.toThrow(/pass id/);
  expect(gateway.requests).toEqual([]);
});

test('a client that is made the global fetch says what it needs, and does not recurse', async () => {
  const { client } = await setup();
  vi.stubGlobal('fetch', (...args) => client.fetch(...args));
  onTestFinished(() => void vi.unstubAllGlobals());
  await expect(fetch('/balance')).rejects.toThrow(/needs the fetch option/);
});

test("headers forwarded from an incoming request's hop do not stop the payment", async () => {
  const { client } = await setup();
  const headers = {
    expect: '100-continue',
    'keep-alive': 'timeout=5',
    connection: 'upgrade',
    upgrade: 'h2c',
  };
  expect((await pay(client, { headers })).status).toBe(201);
});

test('a client header goes to no other origin, whatever its name', async () => {
  const { gateway, client } = await setup({ headers: { 'x-pass': 'SECRET' } });
  const elsewhere = await openGateway();
  gateway.script({ redirect: `${elsewhere.url}/balance` });
  expect((await client.fetch('/balance')).status).toBe(302);
  expect(elsewhere.requests).toEqual([]);
});

test('a 409 that says a payment could not be processed is final', async () => {
  const { gateway, client } = await setup();
  gateway.script({ front: { status: 409, body: 'Payment could not be processed: sold out' } });
  expect((await pay(client)).verdict).toBe('refused');
  expect(gateway.requests).toHaveLength(1);
});

test('verdict tells a decline that comes as a 2xx', async () => {
  const { client } = await setup({ classify: () => 'refused' });
  expect(await pay(client)).toMatchObject({ ok: true, verdict: 'refused' });
});
