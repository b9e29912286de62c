import { onTestFinished, vi } from 'vitest';
import { setup } from './setup.js';

/**
 * As `setup`, with the default retry settings, on fake timers. Sockets do not run on those, so
 * `api.answer` stands in for the server. `api.sent` has each request's time since the start.
 */
export async function setupVirtual(options = {}) {
  const api = { sent: [], answer: () => new Response(null, { status: 503 }) };
  let start = 0;
  async function fetch(url, init) {
    const key = new Headers(init.headers).get('idempotency-key');
    const request = { url: `${url}`, key, at: Date.now() - start, signal: init.signal };
    api.sent.push(request);
    return api.answer(request);
  }
  const context = await setup({ retry: undefined, fetch, ...options });
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  start = Date.now();

  return {
    ...context,
    api,
    /** Lets `ms` pass. */
    pass: (ms) => vi.advanceTimersByTimeAsync(ms),
    /** Lets time pass until `promise` settles, and tells how and when it did. */
    async finish(promise) {
      const end = {};
      const note = (name) => (result) =>
        Object.assign(end, { [name]: result, at: Date.now() - start });
      promise.then(note('value'), note('error'));
      await vi.advanceTimersByTimeAsync(0);
      while (!('at' in end)) await vi.advanceTimersToNextTimerAsync();
      return end;
    },
  };
}

export const created = () => Response.json({ charge: 1 }, { status: 201 });

export function offline() {
  throw new TypeError('fetch failed');
}
