import {
  type Checks,
  changed,
  holds,
  lacks,
  lists,
  OTHER_SCOPE,
  queues,
  range,
  row,
  SCOPE,
  same,
  saved,
} from './support.js';

const WATCH_TIMEOUT_MS = 15_000;
/** Longer than a polling store's interval. */
const QUIET_MS = 700;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export const handleChecks: Checks = {
  async 'keeps everything when closed and opened again'(store, open) {
    const b = await saved(store, row('b', { group: 'queue' }));
    const a = await saved(store, row('a', { group: 'queue' }));
    const receipt = row('c', { lapsesAt: Date.now() + 3_600_000 });
    await changed(store, await saved(store, row('c')), receipt);
    await changed(store, await saved(store, row('d')), undefined);
    await store.close?.();

    const next = await open();
    for (const kept of [a, b, receipt]) await holds(next, kept, 'after reopening');
    await lacks(next, 'd', 'of a deleted row after reopening');
    await lists(next, [a, b], 'after reopening');
    await saved(next, row('0', { group: 'queue' }));
    await queues(next, 'queue', ['b', 'a', '0'], 'after reopening');
  },

  async 'works again after close()'(store) {
    await store.close?.();
    const first = await saved(store, row('a'));
    await Promise.all([store.close?.(), store.close?.()]);
    await holds(store, first, 'after close()');
    await store.close?.();
    await lists(store, [await changed(store, first, row('a'))], 'after close()');
  },

  async 'loses no write that overlaps a close()'(store, open) {
    const other = await open();
    const writing = range(4).map(async (writer) => {
      const rows = [];
      for (const n of range(5)) {
        const handle = writer % 2 ? store : other;
        const [kept] = await Promise.all([saved(handle, row(`${writer}-${n}`)), store.close?.()]);
        rows.push(kept);
      }
      return rows;
    });
    const rows = (await Promise.all(writing)).flat();
    await lists(await open(), rows, 'after writes that overlapped close()');
  },

  async 'names the scopes that have open rows, if it has scopes()'(store, open) {
    if (!store.scopes) return;
    const other = await open();
    same(await other.scopes?.(), [], 'scopes() on empty storage');
    const a = await saved(store, row('a'));
    await saved(store, row('a'), OTHER_SCOPE);
    await saved(store, row('b'), OTHER_SCOPE);
    same((await other.scopes?.())?.sort(), [SCOPE, OTHER_SCOPE], 'scopes()');
    await changed(store, a, row('a', { lapsesAt: Date.now() + 3_600_000 }));
    same(await other.scopes?.(), [OTHER_SCOPE], "scopes() after a scope's last row finished");
  },

  async "reports another handle's changes until stopped, if it has watch()"(store, open) {
    if (!store.watch) return;
    const other = await open();
    let calls = 0;
    async function heard<T>(what: string, change: () => Promise<T>): Promise<T> {
      calls = 0;
      const result = await change();
      const deadline = Date.now() + WATCH_TIMEOUT_MS;
      while (!calls && Date.now() < deadline) await sleep(10);
      same(calls > 0, true, `whether the listener was called after ${what}`);
      return result;
    }
    const stop = store.watch(SCOPE, () => calls++);
    try {
      const first = await heard('an insert', () => saved(other, row('a')));
      const second = await heard('a replace', () => changed(other, first, row('a')));
      await heard('a delete', () => changed(other, second, undefined));
      await heard('its own insert', () => saved(store, row('b')));
      // Another client that shares this handle may close it.
      await store.close?.();
      await heard('close() and an insert', () => saved(other, row('c')));
    } finally {
      stop();
    }
    calls = 0;
    await saved(other, row('d'));
    await sleep(QUIET_MS);
    same(calls, 0, 'the number of calls to a stopped listener');
  },
};
