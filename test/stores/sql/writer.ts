// Inserts the same ids as its siblings do, and reports each one that it won.
import pg from 'pg';
import { postgresStore } from 'surefetch/postgres';
import { sqliteStore } from 'surefetch/sqlite';
import { insert, range, row } from '../../../src/testing/store-checks/support.js';
import { drivers } from './sqlite-drivers.js';

const { url, driver, file, name, ids } = JSON.parse(process.argv[2]);
const store = url
  ? postgresStore(new pg.Pool({ connectionString: url }))
  : sqliteStore(drivers[driver](file));

process.on('message', async () => {
  let next = 0;
  await Promise.all(
    range(8).map(async () => {
      while (next < ids) {
        const id = `${next++}`;
        if (await insert(store, row(id, { head: name }))) process.send({ won: id });
      }
    }),
  );
  process.send({ done: true });
});
process.send({ ready: true });
