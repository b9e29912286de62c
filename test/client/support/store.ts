import { memoryStore } from 'surefetch';

const METHODS = ['write', 'get', 'list', 'first', 'count', 'sweep'];

export const never = () => new Promise(() => {});

const textOf = (row) => `${JSON.stringify({ ...row, body: null })} ${Buffer.from(row.body ?? [])}`;

/**
 * A store that remembers what was written to it, and misbehaves on request: `faults.write` (any
 * method's name, or `all`) is called in the method's place, with a function that runs the real one.
 */
export function observedStore(inner = memoryStore()) {
  const changes = [];
  const calls = [];
  const faults = {};
  const watchers = new Set();
  const store = { close: () => inner.close?.() };
  for (const name of METHODS) {
    store[name] = async (...args) => {
      calls.push(name);
      if (name === 'write') changes.push(args[0]);
      const real = () => inner[name](...args);
      const fault = faults[name] ?? faults.all;
      return fault ? fault(real, ...args) : real();
    };
  }
  store.watch = (scope, listener) => {
    const stop = inner.watch(scope, listener);
    watchers.add(stop);
    return () => watchers.delete(stop) && stop();
  };

  /** Every row that is stored now, open or finished, in any scope. */
  async function rows() {
    const places = new Map(changes.map(({ scope, id }) => [`${scope} ${id}`, [scope, id]]));
    const found = await Promise.all([...places.values()].map((place) => inner.get(...place)));
    return found.filter(Boolean);
  }

  return Object.assign(store, {
    inner,
    changes,
    calls,
    faults,
    watchers,
    rows,
    heal() {
      for (const name of Object.keys(faults)) delete faults[name];
    },
    /** What is stored now, as text. */
    text: async () => (await rows()).map(textOf).join('\n'),
    /** All that was ever written, as text. */
    history: () => changes.map(({ row }) => (row ? textOf(row) : '')).join('\n'),
  });
}
