import type { IncomingMessage } from 'node:http';

/** Stands in for your sign-in. It believes whatever customer id the page sends. */
export function customerOf(req: IncomingMessage): string | undefined {
  return /^Bearer ([\w-]{1,64})$/.exec(req.headers.authorization ?? '')?.[1];
}
