import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { createClient, isOutcomeUnknown, OutcomeUnknownError } from 'surefetch';
import { expect, test } from 'vitest';
import { createClient as createBrowserClient } from '../../src/browser.js';
import { tempDirectory } from '../support/temp.js';
import { failure, ONCE, pay, setup } from './support/setup.js';
import { observedStore } from './support/store.js';

test.each([
  ['Node', createClient],
  ['browser', createBrowserClient],
])('in server rendering, the %s entry needs a baseUrl only once it is used', async (_, create) => {
  const store = observedStore();
  for (const options of [{}, { baseUrl: '/api/' }, { store }]) {
    const client = create({ scope: 'guest', ...options });
    await expect(pay(client)).rejects.toThrow(/baseUrl/);
    await client.close();
  }
  expect(store.calls).toEqual([]);
});

test('with no IndexedDB, the browser entry fails and does not fall back to memory', async () => {
  const { gateway, open } = await setup({ onError() {} });
  const error = await failure(pay(open({ store: undefined }, createBrowserClient)));
  expect(error).toMatchObject({ name: 'NotSentError', code: 'storage_failed' });
  expect(gateway.requests).toEqual([]);
});

test('a CommonJS copy shares records and errors with this one', async () => {
  const outfile = join(tempDirectory(), 'surefetch.cjs');
  await build({ entryPoints: ['src/node.ts'], bundle: true, platform: 'node', outfile });
  const copy = createRequire(import.meta.url)(outfile);
  const { gateway, client, open } = await setup();
  gateway.script({ lose: 'drop' });
  const error = await failure(pay(open(ONCE, copy.createClient), { id: 'order' }));
  expect([error instanceof OutcomeUnknownError, isOutcomeUnknown(error)]).toEqual([false, true]);
  expect([(await pay(client, { id: 'order' })).status, gateway.keys().length]).toEqual([201, 1]);
});
