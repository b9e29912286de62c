export type Sequence<T> = (
  key: string | undefined,
  task: (previous?: Promise<T | undefined>) => Promise<T>,
) => Promise<T>;

/**
 * Links the tasks that share a key. Each is started at once and is handed the one before it, if
 * that is still running, as a promise that never rejects.
 */
export function createSequence<T>(): Sequence<T> {
  const latest = new Map<string, Promise<T | undefined>>();
  return (key, task) => {
    if (key === undefined) return task();
    const result = task(latest.get(key));
    const ended: Promise<T | undefined> = result
      .catch(() => undefined)
      .finally(() => latest.get(key) === ended && latest.delete(key));
    latest.set(key, ended);
    return result;
  };
}
