import { createClient, isOutcomeUnknown, memoryStore } from 'surefetch';
import { expect, test } from 'vitest';

// Races that the simulation found, in a form that does not depend on the client's exact steps.

test('an abort during any write of a call that fails is unknown, never "nothing was saved"', async () => {
  for (let abortAt = 1; ; abortAt++) {
    const store = memoryStore();
    const controller = new AbortController();
    let writes = 0;
    async function write(change) {
      if (++writes === abortAt) controller.abort();
      await new Promise((resolve) => setTimeout(resolve));
      return store.write(change);
    }
    const client = createClient({
      baseUrl: 'https://api.example',
      scope: 'user:1',
      store: { ...store, write },
      retry: { limit: 0 },
      fetch: async () => new Response(null, { status: 503 }),
    });
    const { signal } = controller;
    const error = await client.fetch('/pay', { method: 'POST', id: 'a', signal }).catch((e) => e);
    await client.close();

    expect({ abortAt, unknown: isOutcomeUnknown(error) }).toEqual({ abortAt, unknown: true });
    if (!signal.aborted) break;
  }
});
