import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempDirectory } from '../support/temp.js';

/** Runs a command with a temporary directory of its own, and with native modules turned off. */
function run(command, ...args) {
  const temp = tempDirectory();
  const env = { ...process.env, TMPDIR: temp, NODE_OPTIONS: '--no-addons' };
  const child = spawn(command, args, { env });
  onTestFinished(() => void child.kill());
  const demo = {
    child,
    output: '',
    // 'close' also waits for every process that shares the output.
    exitCode: once(child, 'close').then(([code]) => code),
    leftovers: () => readdirSync(temp).filter((name) => name.startsWith('surefetch')),
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      demo.output += chunk;
    });
  }
  return demo;
}

test('npm run demo: two charges with plain fetch, one with surefetch', async () => {
  const demo = run('npm', 'run', '--silent', 'demo');
  expect(await demo.exitCode, demo.output).toBe(0);

  const timeline = demo.output.split('2. surefetch')[1];
  const [, key] = /(\w{8}) +saves the request/.exec(timeline);
  const [first, second] = [...timeline.matchAll(/as process (\d+)/g)].map(([, pid]) => pid);
  const story = [
    `1 +${key} +CHARGES \\$25.00 as tr_1`,
    'the response is lost',
    `2 +${key} +knows the key`,
    `kill -9 ${first}`,
    `as process ${second}`,
    `${key} +finds order:1042`,
    `3 +${key} +knows the key`,
    `3 +${key} +gets 201: succeeded as tr_1\\n.*tr_1 from its receipt`,
    'plain fetch: 2 charges, \\$50.00',
    'surefetch: 1 charge, \\$25.00',
  ];
  expect(timeline).toMatch(new RegExp(story.join('[^]*')));
  expect(demo.leftovers()).toEqual([]);
});

test('it fails when the ledger has more than one charge', async () => {
  const demo = run('npm', 'run', '--silent', 'demo', '--', '--ignore-keys');
  expect(await demo.exitCode).toBe(1);
  expect(demo.output).toMatch(/surefetch: 3 charges.*FAILED/s);
  expect(demo.leftovers()).toEqual([]);
});

test('an interruption leaves no file and no process', async () => {
  const demo = run(process.execPath, '--import', 'tsx', 'examples/demo/main.ts');
  await vi.waitUntil(() => demo.output.includes('finds order:1042'), 50_000);
  demo.child.kill('SIGINT');
  await demo.exitCode;
  expect(demo.leftovers()).toEqual([]);
});
