import { type Exchange, exchange } from '../http/exchange.js';
import { mergeHeaders } from '../http/request.js';
import { addWaiter, isExpired } from '../rules/transitions.js';
import type { OpenRecord } from '../storage/record.js';
import { abortable } from '../util/abort.js';
import { after, timeoutError } from '../util/time.js';
import { type Call, isAwaited, wantsOutcome } from './call.js';
import type { Flight } from './flight.js';

export interface Attempt extends Exchange {
  /** The attempt was counted, but never left. */
  unsent: boolean;
  repeat: boolean;
}

const hold = (reason: string) => ({ verdict: 'hold', cause: new Error(reason) }) as const;

/** Sends the record once, within `limitMs`. Resolves with nothing if the record changed first. */
export async function attempt(
  flight: Flight,
  call: Call,
  record: OpenRecord,
  limitMs: number,
): Promise<Attempt | undefined> {
  const { config, emit } = flight.context;
  const { request } = record;
  const controller = new AbortController();
  const { signal } = controller;
  let unsent = !!flight.claimed;
  const attempts = record.attempts + Number(!unsent);
  const repeat = attempts > 1 || !flight.isCreator;
  flight.claimed = false;
  flight.attempt = controller;
  if (flight.stopped) controller.abort();

  async function send(): Promise<Exchange | undefined> {
    const own = [...request.headers, ...[...flight.calls].flatMap(({ secrets = [] }) => secrets)];
    const headers = await abortable(mergeHeaders(config, own), signal);
    const missing = request.withheld.find((name) => !headers.has(name));
    if (missing) return hold(`The ${missing} header is not stored: supply it through headers.`);

    if (!unsent) {
      // The claim counts the attempt before it leaves, and proves that the record still stands.
      const next = { ...record, state: 'pending', attempts } as const;
      unsent = await flight.claim(record, wantsOutcome(call) ? addWaiter(next, flight.name) : next);
      if (!unsent) return;
    }
    if (config.currentScope && (await abortable(config.currentScope(), signal)) !== config.scope) {
      return hold('currentScope is not the scope of this client.');
    }
    signal.throwIfAborted();
    // Last of all, since any step above may have taken hours in a frozen tab.
    if (isExpired(record, Date.now())) return { verdict: 'expire' };

    unsent = false;
    const { method, body } = record;
    const init = { ...call.init, method, headers, signal, credentials: request.credentials };
    const answer = exchange(
      config,
      record.url,
      { ...init, body: body?.length ? body : null },
      {
        attempt: attempts,
        repeat,
        callersKey: request.callersKey,
        // Read when the response is in, since the caller may leave before then.
        get attended() {
          return !config.isBrowser && [...flight.calls].some(isAwaited);
        },
      },
    );
    emit(flight.record, { type: 'attempt' });
    return abortable(answer, signal);
  }

  const cancelTimer = after(limitMs, () => controller.abort(timeoutError('The attempt')));
  const stopRenewing = flight.keepLease();
  const end = await send().catch((cause) => ({ verdict: 'retry', cause }) as const);
  cancelTimer();
  stopRenewing();
  return end && { ...end, unsent, repeat };
}
