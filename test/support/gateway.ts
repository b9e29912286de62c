import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Reply {
  status: number;
  statusText?: string;
  headers?: Record<string, string | string[]>;
  /** Text and bytes go as they are, anything else as JSON. */
  body?: unknown;
}

/** What happens to one request, in the order of these fields. `{}` is normal service. */
export interface Step {
  delayMs?: number;
  /** Waits in front of the idempotency layer. */
  before?: Promise<unknown>;
  /** Answers in front of the idempotency layer, with no effect. `'drop'` closes the connection. */
  front?: Reply | 'drop';
  /** A `front` answer of 302 with this `Location`. */
  redirect?: string;
  /** Waits with the key in progress, before the commit. A duplicate gets 409 meanwhile. */
  gate?: Promise<unknown>;
  /** Stores a 402 for the key, with no effect. */
  decline?: boolean;
  /** Stores this for the key in place of the usual 201. Only a 2xx has an effect. */
  commit?: Reply;
  /** Waits after the commit, before answering. */
  after?: Promise<unknown>;
  /** Loses the answer: closes at once, closes or stalls halfway through the body, or says nothing. */
  lose?: 'drop' | 'cut' | 'stall' | 'hang';
}

export interface Seen {
  method: string;
  /** With the query. */
  path: string;
  key: string | undefined;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
  text: string;
  /** Epoch ms. */
  time: number;
  /** The status of the answer, lost or not, once there is one. */
  status?: number;
}

export interface GatewayOptions {
  keyHeader?: string;
  /** Answers preflights. A list names the only request headers that are allowed. */
  cors?: boolean | string[];
  /** Served to GET by path, and not recorded. The type follows the extension, HTML by default. */
  pages?: Record<string, string | Uint8Array>;
}

function encode({ body, headers }: Reply) {
  const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
  return {
    bytes: Buffer.from(raw ? ((body ?? '') as string) : JSON.stringify(body)),
    headers: raw ? headers : { 'content-type': 'application/json', ...headers },
  };
}

function send(response: ServerResponse, reply: Reply, lose?: Step['lose']) {
  if (lose === 'hang') return;
  if (lose === 'drop') return void response.destroy();
  const { bytes, headers } = encode(reply);
  response.writeHead(reply.status, reply.statusText, {
    'content-length': bytes.length,
    ...headers,
  });
  if (!lose) return void response.end(bytes);
  response.write(bytes.subarray(0, bytes.length >> 1), () => lose === 'cut' && response.destroy());
}

/** A promise and the function that resolves it, for `before`, `gate` and `after`. */
export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/**
 * A payment API on a loopback socket that honours keys. Every write, to any path, is a charge that
 * answers 201 `{ charge: n }`. One with no key is charged each time. A read answers 200 `{ charges }`.
 */
export async function startGateway(options: GatewayOptions = {}) {
  const { keyHeader = 'idempotency-key', cors, pages = {} } = options;
  const requests: Seen[] = [];
  const effects: Seen[] = [];
  const runs = new Map<string, { first: Seen; reply?: Reply }>();
  const steps: Step[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  let fallback: (seen: Seen) => Step | undefined = () => undefined;
  let inFlight = 0;
  let peak = 0;

  async function runOnce(seen: Seen, step: Step): Promise<Reply> {
    if (['GET', 'HEAD', 'OPTIONS'].includes(seen.method)) {
      return { status: 200, body: { charges: effects.length } };
    }
    const known = seen.key === undefined ? undefined : runs.get(seen.key);
    if (known) {
      const { first, reply } = known;
      const same = first.method === seen.method && first.path === seen.path;
      if (!same || !first.bytes.equals(seen.bytes)) {
        return { status: 422, body: { code: 'idempotency_mismatch' } };
      }
      if (!reply) return { status: 409, body: { code: 'idempotency_in_progress' } };
      return { ...reply, headers: { ...reply.headers, 'idempotent-replayed': 'true' } };
    }
    const run: { first: Seen; reply?: Reply } = { first: seen };
    if (seen.key !== undefined) runs.set(seen.key, run);
    await step.gate;
    run.reply = step.decline
      ? { status: 402, body: { error: 'card_declined' } }
      : (step.commit ?? { status: 201, body: { charge: effects.length + 1 } });
    if (run.reply.status < 300) effects.push(seen);
    return run.reply;
  }

  async function serve(seen: Seen, response: ServerResponse) {
    const step = steps.shift() ?? fallback(seen) ?? {};
    requests.push(seen);
    arrivals.emit('request');
    if (step.delayMs) await sleep(step.delayMs);
    await step.before;
    const front = step.redirect
      ? { status: 302, headers: { location: step.redirect } }
      : step.front;
    if (front === 'drop') return void response.destroy();
    const reply = front ?? (await runOnce(seen, step));
    seen.status = reply.status;
    await step.after;
    send(response, reply, step.lose);
  }

  const server = createServer(async (request, response) => {
    const { method = 'GET', url: path = '/', headers } = request;
    const [pathname = '/'] = path.split('?');
    const page = method === 'GET' ? pages[pathname] : undefined;
    if (page !== undefined) {
      const type = /\.m?js$/.test(pathname) ? 'text/javascript' : 'text/html; charset=utf-8';
      return send(response, { status: 200, headers: { 'content-type': type }, body: page });
    }
    if (method === 'GET' && pathname === '/favicon.ico') return send(response, { status: 204 });
    if (cors) {
      response.setHeader('access-control-allow-origin', headers.origin ?? '*');
      response.setHeader('access-control-allow-credentials', 'true');
      response.setHeader('access-control-expose-headers', 'idempotent-replayed, retry-after');
      const asked = headers['access-control-request-method'];
      if (asked) {
        const allowed = cors === true ? headers['access-control-request-headers'] : cors.join();
        response.setHeader('access-control-allow-methods', asked);
        response.setHeader('access-control-allow-headers', allowed ?? '');
        response.setHeader('access-control-max-age', 600);
        return send(response, { status: 204 });
      }
    }
    peak = Math.max(peak, ++inFlight);
    response.once('close', () => inFlight--);
    // A client that dies while it uploads has made no request.
    const bytes = await buffer(request).catch(() => undefined);
    if (!bytes) return;
    const key = headers[keyHeader.toLowerCase()] as string | undefined;
    const text = bytes.toString();
    await serve({ method, path, key, headers, bytes, text, time: Date.now() }, response);
  });
  // A connection that the server ends for idleness would be a fault that nobody scripted.
  server.keepAliveTimeout = 0;

  const listen = (port: number) => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen(0);
  const { port } = server.address() as AddressInfo;

  return {
    url: `http://127.0.0.1:${port}`,
    port,
    /** Every request, in the order of arrival. */
    requests,
    /** The requests that made a charge. */
    effects,
    /** The distinct keys, in the order of first arrival. */
    keys: () => [...new Set(requests.map((seen) => seen.key))],
    /** The most requests that were open at once. */
    peak: () => peak,
    /** Each step is used for one request, in turn. */
    script: (...next: Step[]) => void steps.push(...next),
    /** The step for requests that the script does not cover. No argument restores normal service. */
    always(step?: Step | ((seen: Seen) => Step | undefined)) {
      fallback = typeof step === 'function' ? step : () => step;
    },
    /** Resolves once `count` requests have arrived. */
    async received(count = 1) {
      while (requests.length < count) await once(arrivals, 'request');
    },
    /** Forgets every key, as a server does when its retention ends. */
    forgetKeys: () => runs.clear(),
    /** Ends every connection and refuses new ones. */
    async close() {
      if (!server.listening) return;
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
    /** Listens again on the same port, with the keys and the ledger intact. */
    async reopen() {
      await listen(port);
    },
  };
}

export type Gateway = Awaited<ReturnType<typeof startGateway>>;
