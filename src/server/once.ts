import { InFlightTimeoutError } from './answer.js';
import { type Session, transact } from './database.js';
import type { Identity } from './identity.js';
import type { Settings } from './options.js';
import { claimStatement, INSERT_KEY } from './schema.js';
import type { StoredResponse } from './stored-response.js';

/** What a key's row keeps for replays. An event keeps nothing. */
export type Replay = StoredResponse & { fingerprint: Uint8Array };

/** What an earlier attempt left. `used` is an event, or a key past its retention. */
export type Earlier = { state: 'running' } | { state: 'used' } | ({ state: 'stored' } & Replay);

type Claim = Earlier | { state: 'new' };
type Result<Kept> = Earlier | { state: 'ran'; kept: Kept };
type Effect<Tx, Kept> = (tx: Tx, signal: AbortSignal) => Promise<Kept>;

/** The database's own limits are a backstop, so they come a little after this process's. */
const BACKSTOP_MS = 1000;

const claimsByDatabase = new WeakMap<object, Map<string, Promise<Earlier>>>();

/**
 * Runs `effect` and records `identity` in one transaction, unless an earlier attempt has or is about
 * to. Duplicates within this process share one lookup, so a storm of them takes one connection, and
 * on PGlite they hear `running` instead of queueing behind the first.
 */
export async function runOnce<Tx, Kept extends Replay | undefined>(
  settings: Settings<Tx>,
  identity: Identity,
  effect: Effect<Tx, Kept>,
): Promise<Result<Kept>> {
  const claims = claimsByDatabase.get(settings.db) ?? new Map<string, Promise<Earlier>>();
  claimsByDatabase.set(settings.db, claims);
  const name = identity.id.toString('hex');
  const shared = claims.get(name);
  if (shared) return shared;

  let attempt!: Promise<Result<Kept>>;
  const claimed = new Promise<Earlier>((resolve, reject) => {
    attempt = runAttempt(settings, identity, effect, resolve);
    attempt.catch(reject);
  });
  claimed.catch(() => {});
  claims.set(name, claimed);
  return attempt.finally(() => claims.delete(name));
}

async function runAttempt<Tx, Kept extends Replay | undefined>(
  { db, inFlightTimeoutMs, retentionMs }: Settings<Tx>,
  { id, kind, scope, key }: Identity,
  effect: Effect<Tx, Kept>,
  tellDuplicates: (earlier: Earlier) => void,
): Promise<Result<Kept>> {
  const controller = new AbortController();
  const { signal } = controller;
  const timeOut = () => controller.abort(new InFlightTimeoutError(inFlightTimeoutMs));
  const timer = setTimeout(timeOut, inFlightTimeoutMs);
  const deadline = performance.now() + inFlightTimeoutMs;
  const checkDeadline = () => {
    // The timer cannot fire while a handler, or a PGlite statement, blocks the thread.
    if (performance.now() > deadline) timeOut();
    signal.throwIfAborted();
  };

  const work = async ({ sql, tx, openingRows }: Session<Tx>): Promise<Result<Kept>> => {
    const claim = openingRows[0] as Claim;
    tellDuplicates(claim.state === 'new' ? { state: 'running' } : claim);
    if (claim.state !== 'new') return claim;

    const kept = await effect(tx, signal);
    checkDeadline();
    const replay = [kept?.fingerprint, kept?.status, kept?.headers, kept?.body];
    await sql
      .query(INSERT_KEY, [id, kind, scope, key, retentionMs, ...replay.map((v) => v ?? null)])
      .catch(explainSwallowedError);
    return { state: 'ran', kept };
  };

  const opening = claimStatement(id, inFlightTimeoutMs + BACKSTOP_MS);
  try {
    return await transact(db, work, { signal, opening }).catch(explainMissingSchema);
  } finally {
    clearTimeout(timer);
  }
}

function explainSwallowedError(cause: unknown): never {
  if (Object(cause).code !== '25P02') throw cause;
  throw new Error(
    'surefetch: the handler caught a SQL error and returned, but Postgres had already failed the transaction, so nothing was committed. Use a savepoint or ON CONFLICT.',
    { cause },
  );
}

function explainMissingSchema(cause: unknown): never {
  const { code, message } = Object(cause);
  if (code !== '42883' || !String(message).includes('surefetch_claim')) throw cause;
  throw new Error('surefetch: its tables are missing. Run `await migrate(db)` first.', { cause });
}
