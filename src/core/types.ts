import type { OutcomeUnknownError } from './errors.js';
import type { Store } from './store.js';

export type Awaitable<T> = T | PromiseLike<T>;

/**
 * What a response means. `succeeded` and `refused` are definitive. `hold` leaves the outcome unknown
 * until a resume, and `expire` for good, where the server would run a repeat again.
 */
export type Verdict = 'succeeded' | 'refused' | 'retry' | 'hold' | 'expire';

export interface AttemptContext {
  /** 1 for the operation's first attempt, counted across restarts. */
  attempt: number;
  /** Whether an earlier attempt may have reached the server. */
  repeat: boolean;
}

/** Judges a response, and may read its body. `undefined` leaves it to the default rules. */
export type Classifier = (
  response: Response,
  context: AttemptContext,
) => Awaitable<Verdict | undefined>;

export interface Operation {
  /** The caller's `id`, or a generated one. */
  id: string;
  /** The idempotency key. A receipt keeps none. */
  key: string | undefined;
  state: 'pending' | 'held' | 'expired' | 'succeeded' | 'refused';
  method: string;
  url: string;
  meta: unknown;
  group: string | undefined;
  attempts: number;
  /** Epoch ms. */
  createdAt: number;
  /** Epoch ms after which nothing is sent. */
  expiresAt: number;
}

export interface UnresolvedOperation extends Operation {
  key: string;
  state: 'pending' | 'held' | 'expired';
}

export interface DefinitiveOutcome {
  operation: Operation;
  status: 'succeeded' | 'refused';
  response: Response;
  /** Whether `resume()` or `start()` got this outcome, and not a `fetch` or `enqueue` call. */
  resumed: boolean;
}

export interface UnknownOutcome {
  operation: Operation;
  status: 'unknown';
  error: OutcomeUnknownError;
}

export type Outcome = DefinitiveOutcome | UnknownOutcome;

/** A step in an operation's life. It holds no body, header, query string or `meta`. */
export type OperationEvent = {
  id: string;
  key: string | undefined;
  method: string;
  /** The URL's path, without its query. */
  path: string;
  /** Attempts made so far. */
  attempts: number;
} & EventDetail;

export type EventDetail =
  | { type: 'saved' | 'attempt' }
  | { type: 'retry'; waitMs: number; httpStatus: number | undefined }
  | { type: 'held' | 'expired' | 'exhausted'; httpStatus?: number | undefined }
  | { type: 'settled'; status: 'succeeded' | 'refused'; httpStatus: number };

/** A request whose bytes are fixed, before it is saved. */
export interface RequestDraft {
  readonly method: string;
  readonly url: string;
  /** The client's `keyHeader`. */
  readonly keyHeader: string;
  headers: Headers;
  body: Uint8Array<ArrayBuffer>;
}

/** How one API handles keys. The client's own options win over these. */
export interface Provider {
  keyHeader?: string;
  retentionMs?: number;
  protect?: (request: { method: string; url: string }) => boolean;
  /** Asked when the client's `classify` is absent or returns `undefined`. */
  classify?: Classifier;
  /** Takes the caller's own key out of the draft, where it does not travel bare in `keyHeader`. */
  takeKey?: (draft: RequestDraft) => string | undefined;
  /** Puts the key into the draft, once, where it does not travel bare in `keyHeader`. */
  placeKey?: (draft: RequestDraft, key: string) => void;
}

export interface RetryOptions {
  /** Retries after a call's first attempt. Default 7. */
  limit?: number;
  /** The first wait, which then doubles, with jitter. Default 250. */
  baseDelayMs?: number;
  /** The longest wait, unless `Retry-After` asks for more. Default 10 000. */
  maxDelayMs?: number;
  /** A call's deadline. Default 60 000, or the attempt timeout if that is longer. */
  totalMs?: number;
}

export interface ClientOptions {
  /** Whose operations these are, such as `user:42`. */
  scope: string;
  /** The one origin that this client talks to. In a page it defaults to the page's origin. */
  baseUrl?: string | URL | undefined;
  /** Default: IndexedDB in pages and workers, `fileStore('.surefetch')` in Node. */
  store?: Store | undefined;
  /** Read for every attempt and never stored: the place for credentials. */
  headers?: HeadersInit | (() => Awaitable<HeadersInit | undefined>) | undefined;
  /** Who is signed in now. While it differs from `scope`, operations are held unsent. */
  currentScope?: (() => Awaitable<string | null | undefined>) | undefined;
  /** Return false to send a write once, with no key and no record. Default: every write is protected. */
  protect?: Provider['protect'] | undefined;
  /** One attempt: `headers`, request, response body and `classify`. Default 30 000. */
  timeoutMs?: number | undefined;
  retry?: RetryOptions | undefined;
  /** How long the server remembers a key. Default 24 hours. */
  retentionMs?: number | undefined;
  /** How long a success answers its `id`. Default 30 days. */
  receiptMs?: number | undefined;
  /** Default `Idempotency-Key`. */
  keyHeader?: string | undefined;
  classify?: Classifier | undefined;
  /** A preset from `surefetch/providers`. */
  provider?: Provider | undefined;
  /** Gets every definitive outcome at least once, and is awaited before the record goes. */
  onOutcome?: ((outcome: DefinitiveOutcome) => unknown) | undefined;
  /** Gets faults that have no caller. Default `console.error`. */
  onError?: ((error: unknown) => void) | undefined;
  /** For logs, metrics and traces. */
  onEvent?: ((event: OperationEvent) => void) | undefined;
  /** Default: the global `fetch`, looked up for each attempt. */
  fetch?: ((input: RequestInfo, init: RequestInit) => Promise<Response>) | undefined;
  /** Attempts in flight at once for `enqueue`, `resume` and `start`. Default 16. */
  concurrency?: number | undefined;
  /** Default 10 MiB. */
  maxRequestBytes?: number | undefined;
  /** A larger response holds the operation. Default 32 MiB. */
  maxResponseBytes?: number | undefined;
  /** Unresolved operations in this scope. Default 100 000. */
  maxOperations?: number | undefined;
}

/** What a call takes beside the platform's `RequestInit`. */
export interface OperationOptions {
  /** A body to send as JSON. */
  json?: unknown;
  /** Names the intent, such as `order:1042`. All calls with one id are one operation. */
  id?: string | undefined;
  /** JSON data that is saved with the operation and comes back with its outcome. */
  meta?: unknown;
  /** Operations of one group are sent one at a time, in creation order. */
  group?: string | undefined;
  /** Send nothing later than this after the call. */
  expiresInMs?: number | undefined;
  /** This call's attempt timeout. */
  timeoutMs?: number | undefined;
  /** `join` takes the first request's outcome when the `id` is in use for a different request. */
  onConflict?: 'reject' | 'join' | undefined;
}

export interface SurefetchInit extends Omit<RequestInit, 'signal'>, OperationOptions {
  /** After the save, an abort stops only the waiting. */
  signal?: AbortSignal | null | undefined;
}

export interface SurefetchResponse extends Response {
  /** On a protected write. Unlike `ok`, it knows of a decline that came as a 200. */
  readonly verdict?: 'succeeded' | 'refused';
}

export interface Client {
  /** The URL that relative inputs resolve against. */
  readonly baseUrl: string | undefined;
  /** As the platform's `fetch`. A write is saved first, and retried with one key until it is answered. */
  fetch(input: RequestInfo | URL, init?: SurefetchInit): Promise<SurefetchResponse>;
  /** Resolves once the write is saved, and sends it in the background. */
  enqueue(input: RequestInfo | URL, init?: SurefetchInit): Promise<Operation>;
  /** Drives unresolved operations now, held ones included. */
  resume(options?: {
    id?: string | undefined;
    signal?: AbortSignal | undefined;
  }): Promise<Outcome[]>;
  /** Keeps resuming in the background. Returns the function that stops it. */
  start(): () => void;
  /** Stops all work for good, and leaves the records. */
  close(): Promise<void>;
  /** Unresolved operations, oldest first. */
  list(): Promise<UnresolvedOperation[]>;
  /** Calls `listener` once the operations are loaded and whenever they change. */
  subscribe(listener: (operations: UnresolvedOperation[]) => void): () => void;
  /** The stored request of an unresolved operation. */
  getRequest(id: string): Promise<Request | undefined>;
  /** Drops a receipt or an expired operation. Anything else needs `force`. */
  forget(id: string, options?: { force?: boolean | undefined }): Promise<void>;
  /** Forgets everything in this scope, or nothing if something needs `force`. */
  clear(options?: { force?: boolean | undefined }): Promise<void>;
}
