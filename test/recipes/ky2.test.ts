import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createApi, payOrder } from '../../examples/recipes/ky2.js';
import { API, mockApi, rejection, testClient } from '../testing/support.js';
import { ATTEMPTS, abortAfterCharge, expectUnknown, librarySuite } from './library-suite.js';

const serve = mockApi();

librarySuite(() => {
  const client = testClient();
  return { api: serve(), client, pay: () => payOrder(createApi(client), '1') };
});

test('an abort is unknown', async () => {
  const send = (signal) => payOrder(createApi(testClient()).extend({ signal }), '1');
  expectUnknown(await rejection(abortAfterCharge(serve(), send)), 'aborted');
});

test('an abort after the answer does not hide it', async () => {
  serve();
  const controller = new AbortController();
  const ky = createApi(testClient({ onOutcome: () => controller.abort() }));
  expect(await payOrder(ky.extend({ signal: controller.signal }), '1')).toEqual({ charge: 1 });
});

test('the signal of a Request input cannot hide an unknown outcome', async () => {
  const ky = createApi(testClient({ retry: { limit: 0 } }));
  const api = serve();
  api.script('lose-response');
  const request = new Request(`${API}/payments`, { method: 'POST', signal: AbortSignal.abort() });
  expectUnknown(await rejection(ky(request)), 'retries_exhausted');
});

test("ky's own retry and timeouts stay off, whatever a call asks for", async () => {
  const api = serve();
  const ky = createApi(testClient());
  const options = {
    retry: { limit: 5, methods: ['post'], shouldRetry: () => true },
    timeout: 1,
    totalTimeout: 1,
  };
  api.always('bad-gateway');
  api.script({ until: sleep(50) });
  expect((await ky.post('payments', options)).status).toBe(201);
  expectUnknown(await rejection(ky.post('payments', options)), 'retries_exhausted');
  expect([api.requests.length, api.keys.length]).toEqual([1 + ATTEMPTS, 2]);
});
