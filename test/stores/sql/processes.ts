import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { SCOPE } from '../../../src/testing/store-checks/support.js';
import { startProcess } from '../../support/process.js';

const script = fileURLToPath(new URL('writer.ts', import.meta.url));

/** Three processes start at once on empty storage and compete for ids. One is killed midway. */
export async function raceProcesses(config, openStore) {
  const ids = 400;
  const writers = ['0', '1', '2'].map((name) => startProcess(script, { ...config, name, ids }));
  onTestFinished(() => Promise.all(writers.map((writer) => writer.kill())));
  await Promise.all(writers.map((writer) => writer.message(({ ready }) => ready)));
  for (const { child } of writers) child.send('go');

  const wins = writers.map((writer) => writer.message(({ won }) => won).then(() => writer));
  const victim = await Promise.any(wins);
  await victim.kill();
  const survivors = writers.filter((writer) => writer !== victim);
  await Promise.all(survivors.map((writer) => writer.message(({ done }) => done)));

  const store = openStore();
  const owners = new Map((await store.list(SCOPE)).map(({ id, head }) => [id, head]));
  expect(owners.size).toBe(ids);
  expect(await store.count(SCOPE)).toBe(ids);
  for (const [name, { messages }] of writers.entries()) {
    for (const { won } of messages) if (won) expect(owners.get(won)).toBe(`${name}`);
  }
}
