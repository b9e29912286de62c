import axios from 'axios';
import axiosRetry from 'axios-retry';
import { expect, test } from 'vitest';
import { createApi, payOrder } from '../../examples/recipes/axios.js';
import { API, mockApi, rejection, testClient } from '../testing/support.js';
import { ATTEMPTS, abortAfterCharge, expectUnknown, librarySuite } from './library-suite.js';

const serve = mockApi();

librarySuite(() => {
  const client = testClient();
  const pay = async () => (await payOrder(createApi(client), '1')).data;
  return { api: serve(), client, pay };
});

test('an abort is unknown', async () => {
  const send = (signal) => createApi(testClient()).post('/payments', {}, { signal });
  expectUnknown(await rejection(abortAfterCharge(serve(), send)), 'aborted');
});

test("axios's timeout is unknown", async () => {
  serve().script('hang');
  const paying = createApi(testClient()).post('/payments', {}, { timeout: 1000 });
  expectUnknown(await rejection(paying), 'aborted');
});

test.each(['signal', 'cancelToken'])(
  'a late abort by %s does not hide a success',
  async (option) => {
    serve();
    const controller = new AbortController();
    const { token, cancel } = axios.CancelToken.source();
    const onOutcome = () => [controller.abort(), cancel()];
    const config = { [option]: option === 'signal' ? controller.signal : token };
    expect((await createApi(testClient({ onOutcome })).post('/payments', {}, config)).status).toBe(
      201,
    );
  },
);

test('an interceptor does not see the 401 of a held operation as its answer', async () => {
  serve().script('lose-response', 'unauthorized');
  const error = await rejection(payOrder(createApi(testClient()), '1'));
  expect([axios.isAxiosError(error), error.response]).toEqual([false, undefined]);
});

test('axios-retry, if it is left installed, repeats no unknown outcome', async () => {
  const api = serve();
  api.always('lose-response');
  const instance = createApi(testClient());
  axiosRetry(instance, { retries: 3, retryCondition: () => true });
  expectUnknown(await rejection(instance.post('/payments', {})), 'retries_exhausted');
  expect([api.requests.length, api.effects]).toEqual([ATTEMPTS, 1]);
});

const plainly = () =>
  axios.create({ baseURL: API, adapter: 'fetch', env: { fetch: testClient().fetch } });

test('plain wiring: findOutcomeUnknown gives the error that has the operation', async () => {
  serve().always('lose-response');
  expectUnknown(await rejection(plainly().post('/payments', {})), 'retries_exhausted');
});

test.each([
  ['unavailable', 'retries_exhausted'],
  ['unauthorized', 'held'],
  ['redirect', 'held'],
])(
  'plain wiring: an unknown outcome with a last response stays unknown (%s)',
  async (fault, code) => {
    const api = serve();
    api.script('lose-response');
    api.always(fault);
    expectUnknown(await rejection(plainly().post('/payments', {})), code);
  },
);
