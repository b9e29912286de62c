import type { Bytes } from './body.js';
import type { HeaderList } from './credentials.js';

export interface ResponseHead {
  status: number;
  statusText: string;
  headers: HeaderList;
}

/** axios takes an error's `response` for its own and assigns its `headers`, which must not throw. */
export function adoptable(response: Response): Response {
  return Object.defineProperty(response, 'headers', { value: response.headers, writable: true });
}

/** A new, readable copy of a response. */
export function toResponse(url: string, head: ResponseHead, body: Bytes | undefined): Response {
  const { status, statusText, headers } = head;
  // The constructor takes no `url`, and refuses some status lines that servers do send.
  const restore = (response: Response): Response =>
    Object.defineProperties(adoptable(response), {
      url: { value: url },
      status: { value: status },
      statusText: { value: statusText },
      clone: { value: () => restore(Response.prototype.clone.call(response)) },
    });
  return restore(
    new Response([204, 205, 304].includes(status) ? null : body, {
      status: Math.min(status, 599),
      headers,
    }),
  );
}
