import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { BackendConfig } from '../backend/main.js';

/** Runs the backend in a process of its own, so that a crash is a real one, and restarts it. */
export function runBackend(config: BackendConfig) {
  let child: ChildProcess;
  let exited: Promise<unknown>;
  let stopped = false;
  let url = start();

  async function start(): Promise<string> {
    child = fork(new URL('../backend/main.ts', import.meta.url), {
      cwd: new URL('../../..', import.meta.url),
      execArgv: ['--import', 'tsx'],
      env: { ...process.env, CHECKOUT_CONFIG: JSON.stringify(config) },
    });
    exited = once(child, 'exit');
    const listening = await Promise.race([once(child, 'message'), exited.then(() => undefined)]);
    if (!listening) throw new Error('The backend did not start. Its error is above.');
    exited.then(restart);
    return `http://127.0.0.1:${(listening[0] as AddressInfo).port}`;
  }

  function restart() {
    if (stopped) return;
    url = start();
    url.catch(() => {});
  }

  async function kill(): Promise<void> {
    child.kill('SIGKILL');
    await exited;
  }

  return {
    /** Waits while the backend is starting. */
    url: () => url,
    crash: () => url.then(kill),
    stop(): Promise<void> {
      stopped = true;
      return kill();
    },
  };
}
