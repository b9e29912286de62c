import * as surefetch from 'surefetch';
import { idbStore } from 'surefetch/idb';

// What a test page or worker offers. Results are plain data, so that they can leave the browser.

const describeResponse = async (response) => ({
  status: response.status,
  body: await response.json().catch(() => undefined),
});

const describeError = (error) => ({
  error: error.name,
  code: error.code,
  message: error.message,
  cause: error.cause?.name,
});

const shop = {
  /** What `onOutcome` was given. */
  outcomes: [],
  /** What `onError` was given. */
  errors: [],

  open(options = {}) {
    shop.client = surefetch.createClient({
      scope: 'user:1',
      async onOutcome({ operation, status, response, resumed }) {
        shop.outcomes.push({ id: operation.id, status, resumed, body: await response.json() });
      },
      onError: (error) => shop.errors.push(`${error}`),
      ...options,
      retry: { baseDelayMs: 10, ...options.retry },
    });
  },

  pay: (init) =>
    shop.client
      .fetch('/pay', { method: 'POST', json: { order: init.id }, ...init })
      .then(describeResponse, describeError),

  enqueue: (init) =>
    shop.client.enqueue('/pay', { method: 'POST', json: { order: init.id }, ...init }),

  resume: async () =>
    Promise.all(
      (await shop.client.resume()).map(({ response, error }) =>
        response ? describeResponse(response) : describeError(error),
      ),
    ),

  list: () => shop.client.list(),

  start: () => void shop.client.start(),
};

Object.assign(globalThis, { surefetch, idbStore, shop });
