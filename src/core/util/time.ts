/** For deadlines: unlike the wall clock, it never jumps. */
export const elapsedMs = () => performance.now();

/** Calls `callback` after `ms`, and returns the function that cancels it. */
export function after(ms: number, callback: () => void, holdsProcess = true): () => void {
  // A longer delay would overflow, and fire at once.
  const timer = setTimeout(callback, Math.min(ms, 2 ** 31 - 1));
  if (!holdsProcess) timer.unref?.();
  return () => clearTimeout(timer);
}

export const timeoutError = (what: string) =>
  new DOMException(`${what} timed out.`, 'TimeoutError');

/** As `work`, but rejects once `ms` have passed. */
export function within<T>(ms: number, what: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject).then(after(ms, () => reject(timeoutError(what))));
  });
}
