import { HttpResponse } from 'msw';
import { describe, expect, test } from 'vitest';
import { rejection } from '../testing/support.js';
import { mockProviders, NAMES } from './support.js';

const setUp = mockProviders();

describe.each(NAMES)('%s', (name) => {
  test('a lost response is asked for again with the same key and bytes', async () => {
    const { api, pay } = setUp(name);
    api.script('lose-response', 'cut-body');
    expect(await (await pay()).json()).toEqual({ charge: 1 });
    expect([api.requests.length, api.effects]).toEqual([3, 1]);
    expect(api.keys).toEqual([expect.stringMatching(/^[\da-f-]{36}$/)]);
  });

  test('a repeat that is refused before its key is looked up is not a refusal', async () => {
    const { api, client, outcomes, pay } = setUp(name);
    api.script('lose-response', { status: 422, json: { error: 'token_used' } });
    expect(await rejection(pay())).toMatchObject({ name: 'OutcomeUnknownError', code: 'held' });
    await client.resume();
    expect([outcomes, api.keys.length, api.effects]).toEqual([['succeeded'], 1, 1]);
  });

  test("a proxy's page with status 200 is not a payment", async () => {
    const { outcomes, pay } = setUp(name, { handler: () => HttpResponse.html('<h1>Sign in</h1>') });
    expect([(await rejection(pay())).code, outcomes]).toEqual(['held', []]);
  });
});

test('a decline that comes as a 200 frees the id for another card', async () => {
  const handler = async ({ request }) =>
    HttpResponse.json({ resultCode: (await request.json()).good ? 'Authorised' : 'Refused' });
  const { api, outcomes, pay } = setUp('adyen', { handler });
  expect(await (await pay({ json: { good: false } })).json()).toEqual({ resultCode: 'Refused' });
  await pay({ json: { good: true } });
  expect([outcomes, api.keys.length]).toEqual([['refused', 'succeeded'], 2]);
});

test('Stripe: a stored 500 is held at its first replay, and keeps its key', async () => {
  const handler = () => HttpResponse.json({ error: {} }, { status: 500 });
  const { api, pay } = setUp('stripe', { handler, stores: () => true });
  expect([(await rejection(pay())).code, api.requests.length]).toEqual(['held', 2]);
  expect([(await rejection(pay())).code, api.keys.length]).toEqual(['held', 1]);
});

describe('a payment that charged, answered 504 and was not stored', () => {
  async function chargeThenTimeOut() {
    const bank = { charges: 0 };
    const handler = () => HttpResponse.json({}, { status: bank.charges++ ? 201 : 504 });
    const { client, pay } = setUp('checkoutCom', { handler, stores: ({ ok }) => ok });
    return { bank, client, error: await rejection(pay()) };
  }

  test('Checkout.com: the call ends as unknown, with no retry', async () => {
    const { bank, error } = await chargeThenTimeOut();
    expect([error.name, error.response.status, bank.charges]).toEqual([
      'OutcomeUnknownError',
      504,
      1,
    ]);
  });

  test('Checkout.com: resume() does not send again after a 5xx', async () => {
    const { bank, client } = await chargeThenTimeOut();
    await client.resume();
    expect(bank.charges).toBe(1);
  });
});
