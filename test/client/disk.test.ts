import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { setupOnDisk } from './support/processes.js';
import { notSent, pay, states } from './support/setup.js';

const NOBODY = 65534;
const hasPrlimit = spawnSync('prlimit', ['--version']).status === 0;

const pathsIn = (directory) =>
  readdirSync(directory, { recursive: true }).map((name) => join(directory, name));
const filesIn = (directory) => pathsIn(directory).filter((path) => statSync(path).isFile());

test('importing and createClient touch no file', async () => {
  const { spawn, directory } = await setupOnDisk();
  expect(await spawn('nothing').exited).toEqual([0, null]);
  expect(readdirSync(directory)).toEqual([]);
});

test('the default store is a private .surefetch, and an idle client lets its process end', async () => {
  const { gateway, client, spawn, directory } = await setupOnDisk();
  expect(await spawn('payAndIdle').exited).toEqual([0, null]);
  expect(readdirSync(directory)).toEqual(['.surefetch']);
  for (const path of pathsIn(directory)) {
    const stats = statSync(path);
    expect(stats.mode & 0o777, path).toBe(stats.isFile() ? 0o600 : 0o700);
  }
  expect([(await pay(client, { id: 'order' })).status, gateway.effects.length]).toEqual([201, 1]);
});

test('a process stays alive through the waits between its retries', async () => {
  const { gateway, spawn } = await setupOnDisk();
  gateway.script({ lose: 'drop' });
  expect(await spawn('pay').result()).toEqual({ status: 201 });
});

test('after close(), no file holds a discarded request', async () => {
  const { gateway, client, strand, directory } = await setupOnDisk();
  const holding = (text) =>
    filesIn(directory).filter((path) => readFileSync(path, 'latin1').includes(text));
  const kept = await strand({ id: 'kept' });
  await strand({ id: 'forgotten' });
  await client.forget('forgotten', { force: true });
  await pay(client, { id: 'paid' });
  gateway.script({ decline: true });
  await pay(client);
  await client.close();
  expect(gateway.keys().filter((key) => holding(key).length)).toEqual([kept.key]);
});

test('a read-only directory: nothing is sent, and the error names the remedy', async () => {
  const { gateway, spawn, directory } = await setupOnDisk();
  chmodSync(directory, 0o555);
  // No file mode stops root.
  const error = await spawn('pay', { uid: process.getuid() ? undefined : NOBODY }).result();
  expect(error).toMatchObject(notSent('storage_failed'));
  expect(error.message).toMatch(/\.surefetch.*write access/);
  expect(gateway.requests).toEqual([]);
});

test.runIf(hasPrlimit)('a full disk: nothing is sent, and earlier records are intact', async () => {
  const { gateway, client, spawn, strand } = await setupOnDisk();
  await strand({ id: 'earlier' });
  const payer = spawn('payTooMuch');
  await payer.message();
  execFileSync('prlimit', ['--pid', `${payer.child.pid}`, '--fsize=200000:']);
  payer.child.send('go');
  const error = await payer.result();
  expect(error).toMatchObject(notSent('storage_failed'));
  expect(error.message).toContain('Free some space');
  expect(await client.resume()).toMatchObject([{ operation: { id: 'earlier' } }]);
  expect(gateway.keys()).toHaveLength(1);
});

test('a half-written last record costs no earlier one, and no later one', async () => {
  const { client, spawn, strand, directory } = await setupOnDisk();
  await strand({ id: 'earlier' });
  const journal = filesIn(directory).find((path) => path.endsWith('.journal'));
  const before = statSync(journal).size;
  await spawn('pay', { dieIn: 'fetch' }).exited;
  truncateSync(journal, (before + statSync(journal).size) >> 1);
  expect(await spawn('pay').result()).toEqual({ status: 201 });
  expect(await states(client)).toEqual({ earlier: 'pending' });
  expect(await client.resume()).toMatchObject([{ status: 'succeeded' }]);
});
