import { expect, onTestFinished, test } from 'vitest';
import { startProcess } from '../support/process.js';
import { describeWithPostgres } from '../support/requirements.js';
import { isReplay, post, usePostgres } from './support.js';

describeWithPostgres('server processes', () => {
  const context = usePostgres();

  async function startServer(config) {
    const script = new URL('server-process.ts', import.meta.url);
    const server = startProcess(script, { url: context.url, ...config });
    onTestFinished(() => server.kill());
    const { origin } = await server.message((message) => message.origin);
    const pay = (path = '/pay', key = 'k') => fetch(post({ url: origin + path, key }));
    return { ...server, pay, stalled: () => server.message((message) => message.stalled) };
  }

  test('200 requests with one key, on two pools of five, have one effect', async () => {
    const servers = await Promise.all([1, 2].map(() => startServer({ stallIn: 'handler' })));
    const storm = () => Array.from({ length: 200 }, (_, n) => servers[n % 2].pay());

    const statuses = [];
    const first = storm().map(async (response) => statuses.push((await response).status));
    await expect.poll(() => statuses.length).toBe(199);
    expect(new Set(statuses)).toEqual(new Set([409]));
    const busy = await context.db.query(
      `select 1 from pg_stat_activity where state like 'idle in%' or wait_event_type = 'Lock'`,
    );
    expect(busy.rows).toHaveLength(1);
    for (const [n, server] of servers.entries()) {
      expect((await server.pay('/quick', `other ${n}`)).status).toBe(201);
      server.child.send('release');
    }
    await Promise.all(first);
    expect(statuses.at(-1)).toBe(201);

    const repeats = await Promise.all(storm());
    expect(await Promise.all(repeats.map((r) => r.json()))).toEqual(Array(200).fill({ id: 1 }));
    expect(await context.effects()).toHaveLength(1 + servers.length);
    expect(servers.flatMap((server) => server.messages.filter((m) => m.error))).toEqual([]);
  });

  test.each(['handler', 'sql'])('after kill -9 in the %s, the retry runs once', async (stallIn) => {
    const [doomed, healthy] = await Promise.all([startServer({ stallIn }), startServer()]);
    const lost = doomed.pay().catch(() => 'lost');
    await doomed.stalled();
    expect((await healthy.pay()).status).toBe(409);
    await doomed.kill();
    expect(await lost).toBe('lost');

    await context.keysFreed();
    const [retry, repeat] = [await healthy.pay(), await healthy.pay()];
    expect([retry.status, isReplay(retry), isReplay(repeat)]).toEqual([201, false, true]);
    expect(await context.effects()).toHaveLength(1);
  });

  test('a frozen process loses its key, and commits nothing when it wakes', async () => {
    const config = { stallIn: 'handler', inFlightTimeoutMs: 1500 };
    const [frozen, healthy] = await Promise.all([startServer(config), startServer()]);
    const late = frozen.pay();
    await frozen.stalled();
    frozen.child.kill('SIGSTOP');
    await context.keysFreed();
    expect((await healthy.pay()).status).toBe(201);

    frozen.child.send('release');
    frozen.child.kill('SIGCONT');
    expect((await late).status).toBe(503);
    expect(isReplay(await frozen.pay())).toBe(true);
    expect(await context.effects()).toHaveLength(1);
  });
});
