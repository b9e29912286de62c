import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { BackendConfig } from '../backend/main.js';

/** Runs the backend in a process of its own, so that a crash is a real one. */
export function runBackend(config: BackendConfig) {
  let child: ChildProcess;
  let exited: Promise<unknown>;
  let url: Promise<string>;

  function start(): Promise<string> {
    child = fork(new URL('../backend/main.ts', import.meta.url), {
      cwd: new URL('../../..', import.meta.url),
      execArgv: ['--import', 'tsx'],
      env: { ...process.env, CHECKOUT_CONFIG: JSON.stringify(config) },
    });
    exited = once(child, 'exit');
    return new Promise((resolve, reject) => {
      child.once('message', ({ port }: AddressInfo) => resolve(`http://127.0.0.1:${port}`));
      exited.then(() => reject(new Error('The backend did not start. Its error is above.')));
    });
  }

  async function kill(): Promise<void> {
    child.kill('SIGKILL');
    await exited;
  }

  url = start();
  let stopped = false;
  return {
    /** Waits while the backend is starting. */
    url: () => url,
    /** Kills the backend and starts another. Resolves once the old one is dead. */
    async crash(): Promise<void> {
      // After any restart under way, so that two backends never share the database's directory.
      const killed = url.then(kill, kill);
      url = killed.then(() => (stopped ? Promise.reject(new Error('Stopped.')) : start()));
      url.catch(() => {});
      await killed;
    },
    stop(): Promise<void> {
      stopped = true;
      return kill();
    },
  };
}
