import { migrate, purge } from 'surefetch/server';
import { describe, expect, test } from 'vitest';
import { age, endpoint, expectProblem, isReplay, post } from './support.js';

export function describePurge(context) {
  describe('purge', () => {
    test('leaves a tombstone with no response for 30 days, and live keys alone', async () => {
      const { db } = context;
      const pay = endpoint(db);
      await pay(post({ key: 'old' }));
      await age(db, '24 hours');
      await pay(post({ key: 'new' }));

      expect(await purge(db)).toEqual({ expired: 1, deleted: 0 });
      const { rows } = await db.query(`select headers, body from surefetch_keys where key = 'old'`);
      expect(rows).toEqual([{ headers: null, body: null }]);
      expect(isReplay(await pay(post({ key: 'new' })))).toBe(true);

      await age(db, '29 days 22 hours');
      expect(await purge(db)).toEqual({ expired: 1, deleted: 0 });
      await expectProblem(await pay(post({ key: 'old' })), 410, 'idempotency_key_expired');
      await age(db, '4 hours');
      expect(await purge(db)).toEqual({ expired: 0, deleted: 1 });
    });

    test('clears a backlog of several batches, from two callers at once', async () => {
      await context.db.query(
        `insert into surefetch_keys (id, kind, scope, key, expires_at, status)
         select int4send(n), 'request', 'ann', n, now() - interval '31 days', 200
         from generate_series(1, 4500) n`,
      );
      const [a, b] = await Promise.all([purge(context.db), purge(context.db)]);
      expect([a.expired + b.expired, a.deleted + b.deleted]).toEqual([4500, 4500]);
    });
  });

  test('migrating again keeps the keys', async () => {
    await endpoint(context.db)(post());
    await migrate(context.db);
    expect(isReplay(await endpoint(context.db)(post()))).toBe(true);
  });
}
