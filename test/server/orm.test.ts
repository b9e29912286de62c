import { CamelCasePlugin, CompiledQuery, Kysely, PostgresDialect } from 'kysely';
import { migrate, purge } from 'surefetch/server';
import { expect, test } from 'vitest';
import { describeWithPostgres } from '../support/requirements.js';
import { endpoint, expectProblem, gate, isReplay, post, usePostgres } from './support.js';

describeWithPostgres('when Kysely owns the transaction', () => {
  const context = usePostgres();

  function connect(options) {
    const dialect = new PostgresDialect({ pool: context.newPool(options) });
    const kysely = new Kysely({ dialect, plugins: [new CamelCasePlugin()] });
    return {
      runTransaction: (work) => kysely.transaction().execute(work),
      runQuery: (tx, text, values) => tx.executeQuery(CompiledQuery.raw(text, values)),
    };
  }

  const insert = (tx, note) => tx.insertInto('effects').values({ note }).execute();
  const paying =
    (note, status) =>
    async (_, { tx }) => {
      await insert(tx, note);
      return new Response(note, { status });
    };

  test('its queries commit and roll back with the key', async () => {
    const db = connect();
    expect((await endpoint(db, paying('undone', 503))(post())).status).toBe(503);
    expect((await endpoint(db, paying('paid', 201))(post())).status).toBe(201);
    const repeat = await endpoint(db, paying('again', 201))(post());
    expect([isReplay(repeat), await repeat.text()]).toEqual([true, 'paid']);
    expect(await context.effects()).toEqual(['paid']);
  });

  test('a swallowed SQL error is no success', async () => {
    const pay = endpoint(connect(), async (_, { tx }) => {
      await insert(tx, 'twice');
      await insert(tx, 'twice').catch(() => {});
      return new Response('paid');
    });
    await expectProblem(await pay(post()), 500, 'internal_error');
    expect(await context.effects()).toEqual([]);
  });

  test('a timeout frees the key at once, and the late handler writes nothing', async () => {
    const db = connect({ max: 1 });
    const late = gate();
    const slow = async (_, { tx }) => {
      await insert(tx, 'early');
      await late.pass();
      late.error = await insert(tx, 'late').catch((error) => error);
      return new Response('late');
    };
    const response = await endpoint(db, slow, { inFlightTimeoutMs: 1000 })(post());
    await expectProblem(response, 503, 'attempt_timed_out');
    await context.keysFreed();
    expect((await endpoint(connect(), paying('retry', 201))(post())).status).toBe(201);

    const next = endpoint(db, paying('next', 201))(post({ key: 'next' }));
    late.open();
    expect((await next).status).toBe(201);
    expect(late.error.code).toBe('25P02');
    expect(await context.effects()).toEqual(['retry', 'next']);
  });

  test('migrate and purge go through it', async () => {
    const db = connect({ connectionString: await context.server.createDatabase() });
    await migrate(db);
    expect(await purge(db)).toEqual({ expired: 0, deleted: 0 });
  });
});
