import { ensure, NotSentError } from '../errors.js';
import { type Config, checkCallOptions, checkName, originOf } from '../options.js';
import type { RequestDraft, SurefetchInit } from '../types.js';
import { timeoutError, within } from '../util/time.js';
import { encodeText, readBody } from './body.js';
import { type HeaderList, isCredential } from './credentials.js';

/** A call's arguments, checked and merged. */
export interface Target {
  url: string;
  method: string;
  headers: Headers;
  /** The caller's `init`, with what a `Request` input supplies filled in. */
  init: SurefetchInit;
  source: Request | undefined;
}

function toHeaders(headers: HeadersInit | undefined): Headers {
  try {
    return new Headers(headers);
  } catch {
    // The platform's message quotes the value, which may be a credential.
    throw new TypeError('surefetch: a header has an invalid name or value');
  }
}

export function resolveTarget(
  config: Config,
  input: RequestInfo | URL,
  given: SurefetchInit = {},
): Target {
  const source = (input as Request)?.method ? (input as Request) : undefined;
  const origin = originOf(config);
  ensure(input != null, 'a URL is required');
  const url = new URL(source?.url ?? (input as string), config.base);
  ensure(url.origin === origin, `this client only talks to the origin ${origin}`);
  ensure(!url.username && !url.password, 'credentials belong in headers, not in the URL');
  checkCallOptions(given);

  const init = { ...given };
  for (const name of ['method', 'headers', 'signal', 'mode', 'credentials'] as const) {
    (init[name] as unknown) ??= source?.[name];
  }
  ensure(init.mode !== 'no-cors', "mode 'no-cors' would hide the outcome");
  init.method = init.method?.toUpperCase();
  // What the platform would refuse at every attempt, it refuses here, before anything is saved.
  const { method, headers } = new Request(url, {
    ...init,
    headers: toHeaders(init.headers),
    body: null,
    signal: null,
  });
  if (init.json !== undefined) {
    ensure(init.body == null, 'pass json or body, not both');
    init.body = JSON.stringify(init.json);
    if (!headers.has('content-type')) headers.set('content-type', 'application/json');
  }
  ensure(init.body == null || !/^(GET|HEAD)$/.test(method), 'a body needs a method such as POST');
  return { url: url.href.split('#')[0] as string, method, headers, init, source };
}

export const isRead = ({ method }: Target) => /^(GET|HEAD|OPTIONS)$/.test(method);

export interface FixedRequest extends RequestDraft {
  callersKey: string | undefined;
  /** The credential headers, which are kept out of `headers` and so out of the store. */
  secrets: HeaderList;
}

/** Turns the body into the bytes that every attempt sends, and sets the key and credentials aside. */
export async function fixRequest(config: Config, target: Target): Promise<FixedRequest> {
  const { url, method, headers, init, source } = target;
  const { keyHeader, maxRequestBytes, provider } = config;
  const { length, size, byteLength } = Object(init.body);
  let body: RequestDraft['body'] | undefined;

  if ((byteLength ?? length ?? size) > maxRequestBytes) {
    throw new NotSentError('too_large');
  } else if (typeof init.body === 'string' && headers.has('content-type')) {
    body = encodeText(init.body);
  } else {
    const message = init.body == null && source ? source : new Response(init.body);
    const type = message.headers.get('content-type');
    if (type && !headers.has('content-type')) headers.set('content-type', type);
    body = await within(
      init.timeoutMs ?? config.timeoutMs,
      readBody(message, maxRequestBytes),
      () => timeoutError('The body'),
    );
  }
  if (!body || body.length > maxRequestBytes) throw new NotSentError('too_large');

  const draft = { url, method, keyHeader, headers, body };
  const callersKey =
    provider?.takeKey?.(draft) || headers.get(keyHeader) || headers.get('idempotency-key');
  if (callersKey) checkName(keyHeader, callersKey);
  // `fetch` frames the body itself, and refuses a request that says otherwise.
  for (const name of [keyHeader, 'idempotency-key', 'content-length', 'transfer-encoding']) {
    headers.delete(name);
  }
  const secrets = [...headers].filter(isCredential);
  for (const [name] of secrets) headers.delete(name);
  return { ...draft, callersKey: callersKey || undefined, secrets };
}

/** The client's headers as they are now, under the request's own. */
export async function mergeHeaders({ headers }: Config, own: Iterable<[string, string]>) {
  const merged = toHeaders(typeof headers === 'function' ? await headers() : headers);
  for (const [name, value] of own) {
    // The type that a string body implies is nobody's choice, so the client's stands.
    if (value !== 'text/plain;charset=UTF-8' || !merged.has(name)) merged.set(name, value);
  }
  return merged;
}
