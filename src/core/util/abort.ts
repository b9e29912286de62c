type MaybeSignal = AbortSignal | null | undefined;

// Many calls may share one signal. One listener serves them all, since Node warns from the
// eleventh and scans its list for each that is added.
const callbacks = new WeakMap<AbortSignal, Set<() => void>>();

function dispatch(this: AbortSignal) {
  for (const callback of callbacks.get(this) ?? []) callback();
}

/** Calls `callback` when `signal` aborts, or has already. Returns the function that cancels it. */
export function onAbort(signal: MaybeSignal, callback: () => void): () => void {
  if (!signal) return () => {};
  const waiting = callbacks.get(signal) ?? new Set();
  callbacks.set(signal, waiting.add(callback));
  signal.addEventListener('abort', dispatch);
  if (signal.aborted) callback();
  return () => {
    waiting.delete(callback);
    if (!waiting.size) signal.removeEventListener('abort', dispatch);
  };
}

/** As `work`, but rejects as soon as `signal` aborts. The work itself goes on. */
export function abortable<T>(
  work: Promise<T>,
  signal: MaybeSignal,
  reason = (): unknown => signal?.reason,
): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    work.then(resolve, reject).then(onAbort(signal, () => reject(reason())));
  });
}
