import { HttpResponse, http } from 'msw';
import { setupServer } from 'msw/node';
import { onTestFinished } from 'vitest';

/** Stands in for a lost connection among the answers of `mockApi`. */
export const NETWORK_ERROR = [0];

/**
 * Answers every request with the next `[status, body, headers]`, and then keeps to the last.
 * Returns the list that collects each request's key.
 */
export function mockApi(...answers) {
  const keys = [];
  const server = setupServer(
    http.all('*', ({ request }) => {
      const [status, body = null, headers] = answers[keys.length] ?? answers.at(-1);
      keys.push(request.headers.get('idempotency-key'));
      return status ? new HttpResponse(body, { status, headers }) : HttpResponse.error();
    }),
  );
  server.listen({ onUnhandledRequest: 'error' });
  onTestFinished(() => server.close());
  return keys;
}
