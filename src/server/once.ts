import { InFlightTimeoutError } from './answer.js';
import { type Session, transact } from './database.js';
import type { Identity } from './identity.js';
import { type Earlier, explainMissingSchema, type Replay, readClaim, saveKey } from './keys.js';
import type { Settings } from './options.js';
import { claimStatement } from './schema.js';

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
  identity: Identity,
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
    const claim = readClaim(openingRows);
    tellDuplicates(claim.state === 'new' ? { state: 'running' } : claim);
    if (claim.state !== 'new') return claim;

    const kept = await effect(tx, signal);
    checkDeadline();
    await saveKey(sql, identity, retentionMs, kept);
    return { state: 'ran', kept };
  };

  const opening = claimStatement(identity.id, inFlightTimeoutMs + BACKSTOP_MS);
  try {
    return await transact(db, work, { signal, opening }).catch(explainMissingSchema);
  } finally {
    clearTimeout(timer);
  }
}
