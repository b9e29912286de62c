import { ConflictError, isOutcomeUnknown, NotSentError, OutcomeUnknownError } from '../errors.js';
import { fingerprint } from '../http/fingerprint.js';
import { type FixedRequest, fixRequest } from '../http/request.js';
import type { Target } from '../http/target.js';
import { addWaiter, hasLapsed } from '../rules/transitions.js';
import { type SettledRecord, type StoredRecord, toOperation } from '../storage/record.js';
import type { Operation } from '../types.js';
import { elapsedMs, timeoutError } from '../util/time.js';
import { type Call, createCall, wantsOutcome } from './call.js';
import type { Context } from './context.js';
import { freeId } from './deliver.js';
import { drive } from './drive.js';
import { board, Flight, leave } from './flight.js';
import { newRecord } from './new-record.js';

/** The record that has the operation's id. If that cannot be read, nothing is known of its outcome. */
export function lookUp({ records }: Context, operation: Operation) {
  return records.get(operation.id).catch((error) => {
    throw new OutcomeUnknownError('storage_failed', operation, undefined, error);
  });
}

/** Takes back a call that has turned out to have no part in the flight. */
function withdraw(flight: Flight, call: Call): undefined {
  leave(flight, call);
  call.flight = undefined;
}

/** Boards the operation that has the call's id. Resolves with nothing if it has just gone. */
async function join(context: Context, call: Call, request: FixedRequest, record: StoredRecord) {
  const isSame =
    record.method === request.method &&
    record.url === request.url &&
    record.fingerprint === fingerprint(request, record.token);
  if (!isSame && call.onConflict !== 'join') {
    throw new ConflictError('id_conflict', toOperation(record));
  }
  const flight = board(context, call, record);
  call.flight = flight;
  if (record.lapsesAt) flight.result ??= record as SettledRecord;
  if (!wantsOutcome(call)) return flight;
  // If the store fails here, the call's first turn finds that out.
  await flight.update((current) => addWaiter(current, flight.name)).catch(() => {});
  return flight.gone && !flight.result ? withdraw(flight, call) : flight;
}

/** Saves a new operation if its id is free: empty, or holding only the `lapsed` receipt. */
async function create(context: Context, call: Call, record: StoredRecord, lapsed?: StoredRecord) {
  if (context.closing.aborted || call.signal?.aborted) return;
  const flight = board(context, call, record, record.token);
  call.flight = flight;
  const save = async () => {
    const saved = await context.records.save(lapsed, record, true, call.timeoutMs);
    if (!saved) return withdraw(flight, call);
    flight.record = saved;
    flight.claimed = !!saved.holder;
    context.emit({ ...saved, attempts: 0 }, { type: 'saved' });
    return flight;
  };
  return flight.exclusively(save()).catch((error) => {
    leave(flight, call);
    throw error?.written === false ? error : flight.unknown('storage_failed', error);
  });
}

/** Resolves with the call's flight, or with a refusal that must be delivered to free the id. */
async function createOrJoin(
  context: Context,
  call: Call,
  request: FixedRequest,
  record: StoredRecord,
) {
  const { capacity, closing, flights } = context;
  for (let lapsed: StoredRecord | undefined; ; ) {
    const created = await capacity
      .ifRoom(() => create(context, call, record, lapsed), call.timeoutMs)
      .catch((error) => {
        throw isOutcomeUnknown(error) ? error : new NotSentError('storage_failed', error);
      });
    if (created instanceof Flight) return created;
    call.signal?.throwIfAborted();
    if (closing.aborted) throw new NotSentError('closed');

    const existing = await lookUp(context, { ...toOperation(record), key: undefined });
    lapsed = existing && hasLapsed(existing, Date.now()) ? existing : undefined;
    if (!existing || lapsed) {
      if (created === 'full') throw new NotSentError('store_full');
    } else if (existing.state !== 'refused') {
      const joined = await join(context, call, request, existing);
      if (joined) return joined;
    } else {
      const delivering = flights.get(existing.token);
      if (!delivering?.inHandler) return existing;
      // `onOutcome` may be the caller, trying another card, so it cannot be waited for.
      await freeId(delivering);
    }
  }
}

/** Gives a write its operation, new or joined, and boards the call. Nothing is sent here. */
export async function admit(context: Context, call: Call, target: Target): Promise<Flight> {
  const { config, closing, admissions } = context;
  const { timeoutMs = config.timeoutMs } = call;
  call.signal?.throwIfAborted();
  // Both are fixed now, so that a caller who goes on to change them changes nothing.
  call.meta = call.meta && JSON.parse(JSON.stringify(call.meta));
  const fixing = fixRequest(config, target, closing);
  fixing.catch(() => {});

  async function next(previous?: Promise<Flight | StoredRecord | undefined>) {
    const earlier = await previous;
    const request = await fixing;
    // Calls that queued behind a hung store do not each wait out a timeout of their own.
    if (previous && !earlier && elapsedMs() - call.startedAt >= timeoutMs) {
      throw new NotSentError('storage_failed', timeoutError('The store'));
    }
    call.secrets = request.secrets;
    const record = newRecord(config, call, request);
    // A double click joins here, even if the first click is answered before the store is.
    const isDoubleClick =
      earlier instanceof Flight &&
      earlier.calls.size &&
      !earlier.result &&
      earlier.record.id === record.id;
    return (
      (isDoubleClick && (await join(context, call, request, earlier.record))) ||
      createOrJoin(context, call, request, record)
    );
  }

  for (let delivered: string | undefined; ; ) {
    const found = await admissions(call.group ?? call.id, next);
    if (found instanceof Flight) return found;
    if (found.token === delivered) throw new ConflictError('still_unresolved', toOperation(found));
    delivered = found.token;
    const delivery = createCall('resume', { throttled: false });
    await drive(board(context, delivery, found), delivery).catch(() => {});
  }
}
