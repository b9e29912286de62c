import { createClient } from 'surefetch';

export const SAVED_AT = Date.UTC(2027, 0, 1);
export const ENCRYPTION_KEY = '01'.repeat(32);
export const CLIENT = { baseUrl: 'https://api.shop.example', scope: 'user:1', retry: { limit: 0 } };

/** A call whose key is known beforehand, so that a test can expect it. */
export const call = (id, extra = {}) => ({
  method: 'POST',
  id,
  json: { id },
  ...extra,
  headers: { 'idempotency-key': `key-${id}`, ...extra.headers },
});

/** Leaves a record in every state. */
export async function saveSample(store) {
  const leave = async (status, init, options = {}) => {
    const fetch = async () => Response.json({ status }, { status, headers: { 'x-trace': 'a' } });
    const client = createClient({ ...CLIENT, store, fetch, onError() {}, ...options });
    await client.fetch('/transfers?v=1', init).catch(() => {});
    await client.close();
  };
  const binary = { json: undefined, body: new Uint8Array([0, 255, 10]), meta: { note: 'café ☕' } };
  const brief = { retry: { totalMs: 100, limit: 0 } };

  await leave(503, call('pending', { ...binary, headers: { authorization: 'Bearer old' } }));
  await leave(302, call('held'));
  await leave(503, call('expired'), { classify: () => 'expire' });
  await leave(503, call('z-first', { group: 'cart' }));
  await leave(503, call('a-second', { group: 'cart' }), brief);
  await leave(201, call('paid'));
  await leave(402, call('undelivered'), { onOutcome: () => Promise.reject(new Error('down')) });
}
