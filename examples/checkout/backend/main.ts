import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import { createClient } from 'surefetch';
import { fileStore } from 'surefetch/file';
import { migrate, purge } from 'surefetch/server';
import { createApp } from './app.js';
import { createTables } from './orders.js';

export interface BackendConfig {
  databaseUrl: string | undefined;
  dataDirectory: string;
  gatewayUrl: string;
  gatewayKey: string;
  webhookSecret: string;
}

// The lab runs this file as a child process, so that it can kill it.
const config: BackendConfig = JSON.parse(process.env.CHECKOUT_CONFIG ?? '');
process.on('disconnect', () => process.exit());

const db = config.databaseUrl
  ? new pg.Pool({ connectionString: config.databaseUrl })
  : await PGlite.create(join(config.dataDirectory, 'database'));
await migrate(db);
await createTables(db);
setInterval(() => purge(db).catch(console.error), 3_600_000);

const gateway = createClient({
  baseUrl: config.gatewayUrl,
  scope: 'shop',
  store: fileStore(join(config.dataDirectory, 'charges')),
  headers: { authorization: `Bearer ${config.gatewayKey}` },
  // Gives up well inside the 30 s that `idempotent` allows a request.
  timeoutMs: 10_000,
  retry: { totalMs: 15_000 },
});
// Finishes charges that a crash left. The gateway's webhook then brings the order up to date.
gateway.start();

const server = createApp(db, gateway, config.webhookSecret).listen(0, '127.0.0.1', () =>
  process.send?.(server.address()),
);
