import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startProcess } from '../../test/support/process.js';

const SCRIPT = fileURLToPath(new URL('node-app.ts', import.meta.url));

/** One machine for `app`: each start is a new process on the same disk, and ends with SIGKILL. */
export function inNode(app, scratch) {
  const directory = mkdtempSync(join(scratch, 'app-'));
  return {
    pages: {},
    async start(config) {
      const { child, message, kill } = startProcess(SCRIPT, { ...config, app, directory });
      await message();
      let calls = 0;
      return {
        async call(command, argument) {
          const id = ++calls;
          child.send({ id, command, argument });
          return (await message((reply) => reply.id === id)).heard;
        },
        stored: async () =>
          readdirSync(directory, { recursive: true, withFileTypes: true })
            .filter((entry) => entry.isFile())
            .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
            .join(),
        stop: kill,
      };
    },
  };
}
