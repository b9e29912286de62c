import { setImmediate as nextTick } from 'node:timers/promises';
import { type Change, notWritten, type Store } from '../../core/store.js';
import { batched } from '../batch.js';
import { pollChanges } from '../poll.js';
import { commit, type Result } from './commit.js';
import { explain, isDenied, StartOver } from './errors.js';
import type { Seal } from './frame.js';
import type { Generation } from './generation.js';
import { Generations, type Limits } from './generations.js';
import { rootOf } from './layout.js';
import { readHead, readRow } from './rows.js';

/** A sweep that finds nothing lapsed still erases discarded data, in a journal that is this old. */
const ERASE_AFTER_MS = 10 * 60_000;

/** `fileStore`, with its thresholds open to tests. */
export function journalStore(directory: string, limits: Limits): Store {
  const root = rootOf(directory);
  const generations = new Generations(root, limits);
  const results = new WeakMap<Change, Result>();
  let lastTask: Promise<unknown> = Promise.resolve();
  let lastWrite: Promise<unknown> | undefined;

  /** Runs one task at a time. No descriptor outlives its task. */
  function inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = lastTask.then(async () => {
      try {
        return await task();
      } catch (error) {
        throw explain(error, root);
      } finally {
        generations.release();
      }
    });
    lastTask = result.catch(() => {});
    return result;
  }

  function read<T>(look: (current: Generation | undefined) => T): Promise<T> {
    return inTurn(async () => {
      for (;;) {
        try {
          const value = look(generations.readable());
          await generations.flush(false);
          return value;
        } catch (error) {
          if (!(error instanceof StartOver)) throw error;
        }
      }
    });
  }

  /** Starts a new generation if `needed`. A sweep takes effect only in the seal that counts. */
  async function compact(needed: (current: Generation) => boolean, sweep?: Seal['sweep']) {
    let current = generations.readable();
    while (current && needed(current)) {
      const sealedHere = generations.seal(current, sweep);
      current = await generations.writable();
      if (sealedHere || !sweep) break;
    }
    return current;
  }

  const writeInBatch = batched(async (changes) => {
    const committed = await inTurn(() => commit(generations, changes));
    return committed.map((result, index) => {
      // A batch can fail in part, as when the disk fills up.
      if (typeof result !== 'boolean') results.set(changes[index] as Change, result);
      return result === true;
    });
  }, nextTick);

  const scopeIn = (current: Generation | undefined, scope: string) =>
    current?.journal.state.scopes.get(scope);

  return {
    async write(given) {
      const change = { ...given };
      const written = writeInBatch(change);
      lastWrite = written;
      if (await written) return true;
      const result = results.get(change);
      if (!result || result === true) return false;
      const error = explain(result.error, root);
      throw result.certain ? notWritten(error) : error;
    },
    get: (scope, id) =>
      read((current) => {
        const found = current?.find(scope, id);
        return found && readRow(id, found);
      }),
    list: (scope) =>
      read((current) => {
        if (!current) return [];
        const { read } = current.journal;
        return Array.from(scopeIn(current, scope)?.rows.open ?? [], ([id, row]) =>
          readHead(id, { row, read }),
        );
      }),
    first: (scope, group) => read((current) => scopeIn(current, scope)?.rows.first(group)),
    count: (scope) => read((current) => scopeIn(current, scope)?.rows.open.size ?? 0),
    scopes: () =>
      read((current) =>
        [...(current?.journal.state.scopes ?? [])]
          .filter(([, { rows }]) => rows.open.size)
          .map(([scope]) => scope),
      ),
    sweep: (until, scope) =>
      inTurn(async () => {
        await compact(
          ({ earliest, journal: { state, start } }) =>
            earliest <= until ||
            (state.hasGarbage &&
              (scope !== undefined ||
                Math.abs(Date.now() - (start?.createdAt ?? 0)) > ERASE_AFTER_MS)),
          { until: String(until), scope },
        );
      }),
    watch: (scope, listener) =>
      pollChanges(
        () => read((current) => `${current?.number}:${scopeIn(current, scope)?.changedAt}`),
        listener,
      ),
    async close() {
      await lastWrite?.catch(() => {});
      await inTurn(async () => {
        try {
          const current = await compact(
            ({ journal }) => journal.state.hasGarbage || journal.size > journal.position,
          );
          if (current) await generations.tidy(current);
        } catch (error) {
          // Erasing is not the job of one who may only read.
          if (lastWrite || !isDenied(error)) throw error;
        }
      });
    },
  };
}
