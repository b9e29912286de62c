import type { HeaderList } from '../http/credentials.js';
import type { SurefetchInit } from '../types.js';
import { elapsedMs } from '../util/time.js';
import type { Flight } from './flight.js';

/** One request to drive an operation, with a retry budget of its own. */
export interface Call {
  /** The client method that it came from. */
  kind: 'fetch' | 'enqueue' | 'resume' | 'start';
  init: SurefetchInit;
  /** Part of a backlog: it queues for the throttle. */
  throttled: boolean;
  /** On the `elapsedMs` clock. */
  startedAt: number;
  /** Attempts of its own that got no definitive response. */
  failures: number;
  /** Started by a timer, which leaves held operations alone. */
  timed?: boolean;
  /** The record's `attempts` when the call last waited. Absent until it has. */
  waitedAt?: number;
  /** Credential headers that came with the call. They live as long as it does. */
  secrets?: HeaderList;
  /** Set while the call's request may be saved or joined: from then on an abort means unknown. */
  flight?: Flight | undefined;
}

export function createCall(
  kind: Call['kind'],
  init: SurefetchInit,
  throttled = kind !== 'fetch',
): Call {
  return { kind, init, throttled, startedAt: elapsedMs(), failures: 0 };
}

export const isResuming = ({ kind }: Call) => kind === 'resume' || kind === 'start';

/** Whether the call returns the outcome to someone. */
export const wantsOutcome = ({ kind }: Call) => kind === 'fetch' || kind === 'resume';

/** Whether the call is a `fetch` whose caller is still there. */
export const isAwaited = ({ kind, init }: Call) => kind === 'fetch' && !init.signal?.aborted;

/** The signal that stops the call from driving. A `fetch` call's stops only the waiting. */
export const cancelSignal = (call: Call) => (isResuming(call) ? call.init.signal : undefined);
