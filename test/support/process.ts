import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));

/**
 * Runs a TypeScript file in a process of its own, with `config` as JSON in `process.argv[2]`.
 * What it passes to `process.send` collects in `messages`.
 */
export function startProcess(script, config = {}) {
  const child = fork(script, [JSON.stringify(config)], {
    cwd: root,
    execArgv: ['--import', 'tsx'],
  });
  const messages = [];
  child.on('message', (message) => messages.push(message));
  const exited = once(child, 'close');
  return {
    child,
    messages,
    exited,
    /** The first message that `matches`, whether it has come already or comes later. */
    async message(matches = () => true) {
      while (!messages.some(matches)) {
        const ended = await Promise.race([once(child, 'message').then(() => false), exited]);
        if (ended && !messages.some(matches)) throw new Error(`${script} ended: ${ended}`);
      }
      return messages.find(matches);
    },
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
