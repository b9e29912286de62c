import { EarlyAnswer } from './answer.js';
import { problem } from './problem.js';

/** The request's bytes. It answers 413 as soon as they are known to exceed `maxBytes`. */
export async function readBody(request: Request, maxBytes: number): Promise<Buffer<ArrayBuffer>> {
  const tooLarge = () =>
    new EarlyAnswer(problem('body_too_large', `Send at most ${maxBytes} bytes.`));
  const cutShort = (): never => {
    throw new EarlyAnswer(problem('body_unreadable', 'Send the request again.'));
  };
  if (request.bodyUsed) {
    throw new TypeError(
      'surefetch: the request body has already been read. In middleware and in `scope`, read `request.clone()`.',
    );
  }
  if (Number(request.headers.get('content-length')) > maxBytes) throw tooLarge();

  const reader = request.body?.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  while (reader) {
    const { done, value } = await reader.read().catch(cutShort);
    if (done) break;
    size += value.byteLength;
    // The stream is left as it is: some servers drop the connection on a cancel, and the 413 with it.
    if (size > maxBytes) throw tooLarge();
    chunks.push(value);
  }
  return Buffer.concat(chunks, size);
}
