import { cpSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileStore } from 'surefetch/file';
import { beforeEach, expect, test, vi } from 'vitest';
import { tempDirectory } from '../../support/temp.js';
import { filesIn, journalIn, put, remove, rowOf, SCOPE, tinyStore } from './support.js';

// A test cannot cut the power, so these watch the order of the real calls that a cut would expose.
// They also stop between two calls, for races that are too narrow to meet by chance.
const disk = vi.hoisted(() => ({ steps: [], failNextFlush: false, at: {} }));
const kindOf = (path) => basename(path).replace(/^v1\..*\./, '');

vi.mock('node:fs', async (original) => {
  const fs = await original();
  return {
    ...fs,
    fdatasync(fd, done) {
      const error =
        disk.failNextFlush && Object.assign(new Error('EIO: i/o error'), { code: 'EIO' });
      disk.failNextFlush = false;
      fs.fdatasync(fd, async (real) => {
        disk.steps.push('flush journal');
        await interrupt('flush journal');
        done(error || real);
      });
    },
    openSync(path, ...rest) {
      interrupt(`open ${kindOf(path)}`);
      return fs.openSync(path, ...rest);
    },
    linkSync(from, to) {
      fs.linkSync(from, to);
      disk.steps.push('link');
    },
    unlinkSync(path) {
      fs.unlinkSync(path);
      disk.steps.push(`delete ${kindOf(path)}`);
    },
  };
});

vi.mock('node:fs/promises', async (original) => {
  const fs = await original();
  async function open(path, ...rest) {
    const file = await fs.open(path, ...rest);
    for (const name of ['sync', 'datasync']) {
      const flush = file[name].bind(file);
      file[name] = async () => {
        await flush();
        disk.steps.push(`flush ${kindOf(path)}`);
        await interrupt(`flush ${kindOf(path)}`);
      };
    }
    return file;
  }
  return { ...fs, open };
});

/** Runs, once, what a test has another process do at this step. */
function interrupt(step) {
  const action = disk.at[step];
  delete disk.at[step];
  return action?.();
}

async function stepsOf(action) {
  disk.steps = [];
  await action();
  return disk.steps;
}

const [a, b, c] = ['a', 'b', 'c'].map((id) => rowOf(id));
let directory = '';
beforeEach(() => {
  directory = tempDirectory();
});

/** A store whose archive holds `a` and `b`. */
async function withArchive() {
  const store = tinyStore(directory, { slackBytes: 1e6, archiveRows: 1 });
  for (const row of [a, b]) await put(store, { ...row, lapsesAt: 2 });
  await put(store, { ...c, lapsesAt: 1 });
  await store.sweep(1);
  return store;
}

test('the first write flushes its record and every name that leads to it', async () => {
  const steps = await stepsOf(() => put(fileStore(`${directory}/new`), a));
  expect(steps.slice(0, 2)).toEqual(['flush new', `flush ${basename(directory)}`]);
  expect(steps.slice(-5)).toEqual([
    'flush draft',
    'link',
    'delete draft',
    'flush journal',
    'flush surefetch-store',
  ]);
});

test('concurrent saves share one flush, and a change that needs none gets none', async () => {
  const store = fileStore(directory);
  await put(store, a);
  const rows = Array.from({ length: 64 }, (_, n) => rowOf(`${n}`));
  expect(await stepsOf(() => Promise.all(rows.map((row) => put(store, row))))).toEqual([
    'flush journal',
  ]);
  expect(await stepsOf(() => remove(store, a))).toEqual([]);
  expect(await stepsOf(() => store.count(SCOPE))).toEqual([]);
});

test("another writer's change is flushed before anything is answered from it", async () => {
  const [store, other] = [fileStore(directory), fileStore(directory)];
  await put(other, a);
  expect(await stepsOf(() => store.get(SCOPE, 'a'))).toEqual([
    'flush journal',
    'flush surefetch-store',
  ]);
  await put(other, b);
  expect(await stepsOf(() => put(store, b))).toEqual(['flush journal']);
});

test('compaction flushes the seal first, and deletes only after the new name is on disk', async () => {
  const store = await withArchive();
  await put(store, { ...c, lapsesAt: 2 });
  await remove(store, a);
  expect(await stepsOf(store.close)).toEqual([
    ...['journal', 'surefetch-store', 'rows', 'index', 'receipts', 'rows', 'draft'].map(
      (name) => `flush ${name}`,
    ),
    'link',
    'delete draft',
    'flush journal',
    'flush surefetch-store',
    'delete journal',
    'delete index',
  ]);
});

test('a failed flush is uncertain, and the next write copies the rows to a new file', async () => {
  const store = fileStore(directory);
  await put(store, a);
  const suspect = journalIn(directory);
  disk.failNextFlush = true;
  const error = await put(store, b).catch((error) => error);
  expect(error).toMatchObject({ code: 'EIO' });
  expect(error.written).toBeUndefined();
  await put(store, c);
  expect(journalIn(directory)).not.toBe(suspect);
  expect(await store.count(SCOPE)).toBe(3);
});

test('a builder that stalls before its link stops nobody, and overwrites nothing', async () => {
  const [slow, other] = [tinyStore(directory), tinyStore(directory)];
  await put(slow, a);
  await remove(slow, a);
  disk.at['flush draft'] = async () => {
    for (const row of [b, c]) {
      await put(other, row);
      await put(other, { ...row, revision: '2' }, row.revision);
      await other.close();
    }
  };
  await slow.close();
  expect(await slow.list(SCOPE)).toMatchObject([
    { id: 'b', revision: '2' },
    { id: 'c', revision: '2' },
  ]);
});

test.each(['flush journal', 'flush draft'])(
  'a builder whose directory is replaced at %s publishes nothing into the new one',
  async (step) => {
    const slow = fileStore(directory);
    for (const row of [a, b]) await put(slow, row);
    await remove(slow, b);
    disk.at[step] = async () => {
      rmSync(directory, { recursive: true });
      await put(fileStore(directory), c);
    };
    await slow.close();
    expect(await slow.list(SCOPE)).toMatchObject([{ id: 'c' }]);
  },
);

test('a reader that is overtaken before it opens does not trust a name that came back', async () => {
  const later = tempDirectory();
  const other = fileStore(later);
  for (const row of [b, c]) await put(other, row);
  await remove(other, c);
  await other.close();
  await put(fileStore(directory), a);
  disk.at['open journal'] = () => cpSync(later, directory, { recursive: true });
  expect(await fileStore(directory).list(SCOPE)).toMatchObject([{ id: 'b' }]);
});

test('an archived row that is blanked under a reader is read again, not taken for damaged', async () => {
  const store = await withArchive();

  // What another process leaves after it replaces the row and compacts, but before it tidies.
  const later = tempDirectory();
  cpSync(directory, later, { recursive: true });
  const [sealed, kept] = [journalIn(later), join(later, 'kept')];
  linkSync(sealed, kept);
  const other = fileStore(later);
  await put(other, { ...a, revision: '2' }, a.revision);
  await other.close();
  renameSync(kept, sealed);

  disk.at['open rows'] = () => {
    for (const path of filesIn(later))
      writeFileSync(path.replace(later, directory), readFileSync(path));
  };
  expect(await store.get(SCOPE, 'a')).toEqual({ ...a, revision: '2' });
});

test('a directory that is deleted under a reader is not taken for damage', async () => {
  const store = await withArchive();
  disk.at['open rows'] = () => rmSync(directory, { recursive: true });
  expect(await store.get(SCOPE, 'a')).toBeUndefined();
});
