import { HttpResponse, http } from 'msw';
import { setupServer } from 'msw/node';
import { createClient, isOutcomeUnknown, memoryStore } from 'surefetch';
import { idempotentMock } from 'surefetch/testing';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';

const payments = idempotentMock(() => HttpResponse.json({ paid: true }, { status: 201 }));
const server = setupServer(http.post('https://api.shop.example/payments', payments));

beforeAll(() => server.listen({ onUnhandledRequest: 'error' }));
afterEach(() => payments.reset());
afterAll(() => server.close());

function checkout() {
  const client = createClient({
    baseUrl: 'https://api.shop.example',
    scope: 'user:1',
    store: memoryStore(),
    retry: { baseDelayMs: 1 },
  });
  return () => client.fetch('/payments', { method: 'POST', json: { amount: 5 }, id: 'order:1' });
}

test('a bad network charges once', async () => {
  payments.script('lose-response', 'in-progress', 'cut-body');
  const pay = checkout();
  expect((await pay()).status).toBe(201);
  expect(payments.effects).toBe(1);
});

test('an outage after the charge is not a failure, and paying again is safe', async () => {
  payments.script('lose-response');
  payments.always('unavailable');
  const pay = checkout();
  await expect(pay()).rejects.toSatisfy(isOutcomeUnknown);

  payments.always('none');
  expect((await pay()).status).toBe(201);
  expect(payments.effects).toBe(1);
});
