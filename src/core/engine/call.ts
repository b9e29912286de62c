import type { HeaderList } from '../http/headers.js';
import type { CallOptions } from '../http/target.js';
import { elapsedMs } from '../util/time.js';
import type { Flight } from './flight.js';

/** One request to drive an operation, with a retry budget of its own. */
export interface Call extends CallOptions {
  /** The client method that it came from. */
  kind: 'fetch' | 'enqueue' | 'resume' | 'start';
  /** Part of a backlog: it queues for the throttle. */
  throttled: boolean;
  /** On the `elapsedMs` clock. */
  startedAt: number;
  /** Attempts of its own that got no definitive response. */
  failures: number;
  /** Credential headers that came with the call. They live as long as it does. */
  secrets: HeaderList;
  /** Started by a timer, which leaves held operations alone. */
  timed?: boolean;
  /** The record's `attempts` when the call last waited. Absent until it has. */
  waitedAt?: number;
  /** Set while the call's request may be saved or joined: from then on an abort means unknown. */
  flight?: Flight | undefined;
}

export function createCall(kind: Call['kind'], options: Partial<Call>): Call {
  return {
    kind,
    throttled: kind !== 'fetch',
    startedAt: elapsedMs(),
    failures: 0,
    secrets: [],
    ...options,
  };
}

export const isResuming = ({ kind }: Call) => kind === 'resume' || kind === 'start';

/** Whether the call returns the outcome to someone. */
export const wantsOutcome = ({ kind }: Call) => kind === 'fetch' || kind === 'resume';

/** Whether the call is a `fetch` whose caller is still there. */
export const isAwaited = ({ kind, signal }: Call) => kind === 'fetch' && !signal?.aborted;

/** The signal that stops the call from driving. A `fetch` call's stops only the waiting. */
export const cancelSignal = (call: Call) => (isResuming(call) ? call.signal : undefined);
