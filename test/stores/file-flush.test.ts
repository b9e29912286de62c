import { rmSync } from 'node:fs';
import { basename } from 'node:path';
import { fileStore } from 'surefetch/file';
import { beforeEach, expect, test, vi } from 'vitest';
import { tempDirectory } from '../support/temp.js';
import { journalIn, put, remove, rowOf, SCOPE, tinyStore } from './file-support.js';

// A test cannot cut the power, so these watch the order of the real calls that a cut would expose.
const disk = vi.hoisted(() => ({ steps: [], failNextFlush: false, beforeLink: undefined }));
const kindOf = (path) => basename(path).replace(/^v1\..*\./, '');

vi.mock('node:fs', async (original) => {
  const fs = await original();
  return {
    ...fs,
    fdatasync(fd, done) {
      const error =
        disk.failNextFlush && Object.assign(new Error('EIO: i/o error'), { code: 'EIO' });
      disk.failNextFlush = false;
      fs.fdatasync(fd, (real) => {
        disk.steps.push('flush journal');
        done(error || real);
      });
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
        if (kindOf(path) === 'draft') await takePause()?.();
      };
    }
    return file;
  }
  return { ...fs, open };
});

function takePause() {
  const pause = disk.beforeLink;
  disk.beforeLink = undefined;
  return pause;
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
  const store = tinyStore(directory, { slackBytes: 1e6, archiveRows: 1 });
  for (const row of [a, b]) await put(store, { ...row, lapsesAt: 2 });
  await put(store, { ...c, lapsesAt: 1 });
  await store.sweep(1);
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
  disk.beforeLink = async () => {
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

test('a builder whose directory was replaced publishes nothing into the new one', async () => {
  const slow = fileStore(directory);
  for (const row of [a, b]) await put(slow, row);
  await remove(slow, b);
  disk.beforeLink = async () => {
    rmSync(directory, { recursive: true });
    await put(fileStore(directory), c);
  };
  await slow.close();
  expect(await slow.list(SCOPE)).toMatchObject([{ id: 'c' }]);
});
