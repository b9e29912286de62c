import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

function nodeSqlite() {
  const { DatabaseSync } = require('node:sqlite');
  return (file) => new DatabaseSync(file);
}

function betterSqlite3() {
  const Database = require('better-sqlite3');
  new Database(':memory:').close();
  return (file) => new Database(file);
}

/** The drivers that load here: node:sqlite needs Node 22, and better-sqlite3 a build for this Node. */
export const drivers = {};
const failures = [];
for (const [name, load] of [
  ['node:sqlite', nodeSqlite],
  ['better-sqlite3', betterSqlite3],
]) {
  try {
    drivers[name] = load();
  } catch (error) {
    failures.push(error);
  }
}
if (failures.length === 2)
  throw new AggregateError(failures, 'No SQLite driver loads. Run npm ci.');
