import { HttpResponse, http } from 'msw';
import { setupServer } from 'msw/node';
import { createClient, memoryStore } from 'surefetch';
import { idempotentMock } from 'surefetch/testing';
import { afterAll, afterEach, beforeAll, onTestFinished } from 'vitest';

export const API = 'https://api.shop.test';

export const FAST_RETRY = { limit: 3, baseDelayMs: 1, maxDelayMs: 2 };

/** Starts msw for the file. The function that it returns mocks all of `API` for one test. */
export function mockApi() {
  const server = setupServer();
  beforeAll(() => server.listen({ onUnhandledRequest: 'error' }));
  afterEach(() => server.resetHandlers());
  afterAll(() => server.close());

  return (handler?, options?) => {
    const charge = () => HttpResponse.json({ charge: mock.effects + 1 }, { status: 201 });
    const mock = idempotentMock(handler ?? charge, options);
    server.use(http.all(`${API}/*`, mock));
    return mock;
  };
}

/** A client of `API` that retries quickly, and is closed when the test ends. */
export function testClient(options = {}) {
  const defaults = { scope: 'user:1', baseUrl: API, store: memoryStore(), retry: FAST_RETRY };
  const client = createClient({ ...defaults, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** The error that `promise` rejects with. */
export function rejection(promise) {
  return Promise.resolve(promise).then(
    () => Promise.reject(new Error('The call was expected to reject.')),
    (error) => error,
  );
}
