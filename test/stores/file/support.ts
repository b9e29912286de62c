import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { journalStore } from '../../../src/stores/file/store.js';

export const SCOPE = 'https://api.shop.example user:1';

/** Compacts every few writes, and archives every few finished rows. */
export const TINY = { slackBytes: 2000, archiveRows: 3, archiveBytes: 1500, patienceMs: 4 };

export const tinyStore = (directory, limits = {}) =>
  journalStore(directory, { ...TINY, ...limits });

export const bytes = (text) => new TextEncoder().encode(text);

export const rowOf = (id, fields = {}) => ({
  id,
  revision: `${id}/1`,
  head: `head of ${id}`,
  body: bytes(`body of ${id}`),
  ...fields,
});

export const put = (store, row, expected = undefined, scope = SCOPE) =>
  store.write({ scope, id: row.id, expected, row, flush: true });

export const remove = (store, { id, revision }, scope = SCOPE) =>
  store.write({ scope, id, expected: revision, row: undefined, flush: false });

export const rootOf = (directory) => join(directory, 'surefetch-store');

export const filesIn = (directory, ending = '') =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name.endsWith(ending))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();

export const journalIn = (directory) => filesIn(directory, '.journal')[0];

export const contentsOf = (directory) =>
  Object.fromEntries(filesIn(directory).map((path) => [path, readFileSync(path, 'latin1')]));

/** Which of a row's id, head and body are in any file. */
export function tracesOf(directory, { id, head, body }) {
  const all = Object.values(contentsOf(directory)).join();
  const traces = { id: `"${id}"`, head, body: Buffer.from(body).toString('base64') };
  return Object.keys(traces).filter((name) => all.includes(traces[name]));
}
