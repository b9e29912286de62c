import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { startProcess } from '../../support/process.js';
import { tempDirectory } from '../../support/temp.js';
import { bytes, filesIn, journalIn, put, SCOPE, tinyStore } from './support.js';

const FAULTS = Number(process.env.FAULTS ?? 40);
const COUNTERS = ['counter:0', 'counter:1', 'counter:2'];

async function compete() {
  const directory = tempDirectory();
  const log = join(tempDirectory(), 'log');
  writeFileSync(log, '');
  const store = tinyStore(directory);
  for (const id of COUNTERS) await put(store, { id, revision: '0', head: '0', body: bytes(id) });
  const start = () => startProcess('test/stores/file/competitor.ts', { directory, log });
  const workers = Array.from({ length: 8 }, start);
  onTestFinished(() => Promise.all(workers.map((worker) => worker.kill())));
  await Promise.all(workers.map((worker) => worker.message()));

  const generation = () =>
    Math.max(...filesIn(directory, '.journal').map((path) => Number(basename(path).split('.')[1])));
  const frozen = new Set();
  let kills = 0;
  const plan = fc.sample(fc.tuple(fc.nat(7), fc.nat(3), fc.nat(30)), { seed: 1, numRuns: FAULTS });
  for (const [index, fault, pause] of plan) {
    await sleep(pause);
    const worker = workers[index];
    if (frozen.delete(worker)) worker.child.kill('SIGCONT');
    else if (fault === 0) {
      await worker.kill();
      kills++;
      workers[index] = start();
      await workers[index].message();
    } else if (frozen.size < 5) {
      worker.child.kill('SIGSTOP');
      frozen.add(worker);
    }
    // Whoever is frozen or dead, and at whatever step, the others go on to a new generation.
    const before = generation();
    await expect.poll(generation, { interval: 10 }).toBeGreaterThan(before);
  }
  for (const { child } of workers) {
    child.kill('SIGCONT');
    child.send('stop', () => {});
  }
  await Promise.all(workers.map((worker) => worker.exited));
  const lines = readFileSync(log, 'utf8').trim().split('\n');
  return { directory, kills, notes: lines.map((line) => JSON.parse(line)) };
}

test('eight processes lose and repeat no write while being killed and frozen', {
  timeout: FAULTS * 5000,
}, async () => {
  const { directory, kills, notes } = await compete();
  expect(notes.filter(({ fault }) => fault)).toEqual([]);
  const store = tinyStore(directory);

  for (const id of COUNTERS) {
    const values = notes.filter((note) => note.id === id).map(({ value }) => value);
    const final = Number((await store.get(SCOPE, id)).head);
    expect(new Set(values).size).toBe(values.length);
    expect(final).toBeGreaterThanOrEqual(Math.max(1, ...values));
    // Only a process that was killed can have made a step without logging it.
    expect(final - values.length).toBeLessThanOrEqual(kills);
  }

  const claims = notes.filter(({ key }) => key);
  expect(claims.length).toBeGreaterThan(0);
  expect(new Set(claims.map(({ id }) => id)).size).toBe(claims.length);
  for (const { id, key } of claims) {
    expect(await store.get(SCOPE, id)).toMatchObject({ head: key, body: bytes(key) });
  }

  await store.close();
  expect(filesIn(directory, '.journal')).toEqual([journalIn(directory)]);
  expect(filesIn(directory, '.draft')).toEqual([]);
  expect(filesIn(directory, '.index')).toHaveLength(1);
});
