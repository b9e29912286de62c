import { getEventListeners } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { enqueue, pay, setup, UNAVAILABLE } from './support/setup.js';

test('calls that share a signal raise no warning, and leave no listener on it', async () => {
  const onWarning = vi.fn();
  process.on('warning', onWarning);
  onTestFinished(() => void process.off('warning', onWarning));
  const { gateway, client } = await setup({ onOutcome() {} });
  const { signal } = new AbortController();
  gateway.script(UNAVAILABLE, { redirect: '/login' }, { decline: true }, { lose: 'drop' });
  const calls = Array.from({ length: 30 }, (_, n) => [
    pay(client, { signal, id: `${n % 20}` }),
    enqueue(client, { signal }),
    client.fetch('/balance', { signal }),
    client.resume({ signal }),
  ]);
  await Promise.allSettled(calls.flat());
  await client.resume({ signal });
  expect(await client.list()).toEqual([]);
  expect([getEventListeners(signal, 'abort'), onWarning.mock.calls]).toEqual([[], []]);
});
