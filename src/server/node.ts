import type { IncomingMessage, ServerResponse } from 'node:http';
import { createRequest, sendResponse } from '@remix-run/node-fetch-server';

/** What Express and body parsers add to a request. */
interface Parsed {
  originalUrl?: string;
  rawBody?: unknown;
  body?: unknown;
}

/** For a body parser that runs first: `express.json({ verify: keepRawBody })`. */
export function keepRawBody(req: IncomingMessage, _res: unknown, bytes: Uint8Array): void {
  Object.assign(req, { rawBody: bytes });
}

/**
 * Serves a handler from Express or `node:http`. It gets `req` as its second argument, so `scope`
 * sees the user that earlier middleware authenticated.
 */
export function toNodeHandler<Req extends IncomingMessage = IncomingMessage>(
  handler: (request: Request, req: Req) => Promise<Response>,
): (req: Req, res: ServerResponse, next?: (error: unknown) => void) => Promise<void> {
  return async (req, res, next) => {
    try {
      await sendResponse(res, await respond(req, res));
    } catch (error) {
      if (next) return next(error);
      console.error(error);
      if (res.headersSent) res.destroy();
      else res.writeHead(500).end();
    } finally {
      // After an early answer such as 413, the unread rest would stall a kept-alive connection.
      req.removeAllListeners('data').resume();
    }
  };

  async function respond(req: Req, res: ServerResponse): Promise<Response> {
    const raw = consumedBody(req);
    let request: Request;
    try {
      request = toRequest(req, res, raw);
    } catch {
      return new Response('The Host header or the URL is malformed.', { status: 400 });
    }
    return handler(request, req);
  }
}

function toRequest(req: IncomingMessage & Parsed, res: ServerResponse, raw: BodyInit | undefined) {
  const request = createRequest(req, res);
  // A mounted router strips its prefix from `req.url`, and the fingerprint needs the whole path.
  const { originalUrl = req.url } = req;
  if (!raw && originalUrl === req.url) return request;
  const { method, headers } = request;
  const init = { method, headers, body: request.body && (raw ?? request.body), duplex: 'half' };
  return new Request(new URL(originalUrl ?? '/', request.url), init);
}

/** The bytes that a body parser took. Its parsed value will not do: signatures cover the bytes. */
function consumedBody(req: IncomingMessage & Parsed): BodyInit | undefined {
  if (!req.readableDidRead && !req.readableEnded) return undefined;
  const bytes = req.readableDidRead ? (req.rawBody ?? req.body) : new Uint8Array();
  if (bytes instanceof Uint8Array) return bytes as Uint8Array<ArrayBuffer>;
  throw new TypeError(
    'surefetch: a body parser has already read this request. Add this route before it, or use express.json({ verify: keepRawBody }) with keepRawBody from surefetch/server/node.',
  );
}
