// Writes the fixtures of a new format, once: tsx test/formats/write-fixtures.ts test/fixtures/format-N
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from '../support/postgres.js';
import { SAVED_AT, saveSample } from './sample.js';
import { LOCAL, postgres } from './storage.js';

const fixtures = process.argv[2];
// Fails if they exist: a released format's fixtures never change.
mkdirSync(fixtures);
const scratch = mkdtempSync(join(tmpdir(), 'surefetch-'));
const server = await startPostgres();
let now = SAVED_AT;
Date.now = () => now++;

async function write(name, storage, place) {
  const { store, release } = storage.open(place);
  await saveSample(store);
  await release?.();
  await storage.dump(place, join(fixtures, name));
}

for (const [name, storage] of Object.entries(LOCAL))
  await write(name, storage, join(scratch, name));
await write('postgres.sql', postgres, await server.createDatabase());
await server.stop();
rmSync(scratch, { recursive: true });
