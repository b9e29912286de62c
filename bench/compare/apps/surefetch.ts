import { createClient } from 'surefetch';
import { PATH, RETRIES, readJson, TIMEOUT_MS } from './shared.js';

export function open({ url, user, token }) {
  const client = createClient({
    baseUrl: url,
    scope: user,
    headers: { authorization: `Bearer ${token}` },
    timeoutMs: TIMEOUT_MS,
    retry: { limit: RETRIES },
  });
  return {
    pay: (json) => client.fetch(PATH, { method: 'POST', json, id: json.order }).then(readJson),
    async resume() {
      const outcomes = await client.resume();
      return Promise.allSettled(
        outcomes.map(({ response, error }) => (error ? Promise.reject(error) : readJson(response))),
      );
    },
  };
}
