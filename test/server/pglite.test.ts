import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { describeServer } from './suite.js';
import { createEffect, effect, endpoint, expectProblem, gate, post, usePglite } from './support.js';

describe('on PGlite', () => {
  const context = usePglite();
  describeServer(context);

  test("the one connection keeps concurrent keys out of each other's transactions", async () => {
    const pay = endpoint(context.db, async (_, { tx, key }) => {
      await effect(tx, key);
      await sleep(5);
      return new Response(null, { status: key % 2 ? 500 : 200 });
    });
    await Promise.all([0, 1, 2, 3, 4].map((key) => pay(post({ key }))));
    expect((await context.effects()).sort()).toEqual(['0', '2', '4']);
  });

  test('200 requests with one key have one effect, though its locks are re-entrant', async () => {
    const pay = endpoint(context.db);
    await Promise.all(Array.from({ length: 200 }, () => pay(post())));
    expect([(await context.effects()).length, pay.errors]).toEqual([1, []]);
  });

  test('a request that times out while waiting for the connection never runs', async () => {
    const busy = gate();
    const first = endpoint(context.db, (...args) => busy.pass().then(() => createEffect(...args)));
    const running = first(post({ key: 'first' }));
    await busy.reached;
    const handler = vi.fn();
    const waiting = await endpoint(context.db, handler, { inFlightTimeoutMs: 50 })(post());
    await expectProblem(waiting, 503, 'attempt_timed_out');
    busy.open();
    await running;
    expect(await context.effects()).toHaveLength(1);
    expect(handler).not.toHaveBeenCalled();
  });

  test('a handler that queries `db` instead of `tx` is timed out, and says so', async () => {
    const handler = () => context.db.query('select 1').then(() => new Response());
    const pay = endpoint(context.db, handler, { inFlightTimeoutMs: 200 });
    expect((await pay(post())).status).toBe(503);
    expect(pay.errors[0].message).toMatch(/should use `tx`/);
    expect((await endpoint(context.db)(post())).status).toBe(201);
  });

  test('no server-side timeout is set, as one that fired would hang it', async () => {
    const pay = endpoint(context.db, async (_, { tx }) =>
      Response.json((await tx.query('show idle_in_transaction_session_timeout')).rows),
    );
    expect(await (await pay(post())).json()).toEqual([
      { idle_in_transaction_session_timeout: '0' },
    ]);
  });
});
