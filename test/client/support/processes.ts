import { join } from 'node:path';
import { fileStore } from 'surefetch/file';
import { onTestFinished } from 'vitest';
import { startProcess } from '../../support/process.js';
import { tempDirectory } from '../../support/temp.js';
import { setup } from './setup.js';

/** As `setup`, on the file store that `spawn`'s processes get by default. */
export async function setupOnDisk(options = {}) {
  const directory = tempDirectory();
  const context = await setup({ ...options, store: fileStore(join(directory, '.surefetch')) });

  function spawn(plan, more = {}) {
    const config = { plan, directory, baseUrl: context.gateway.url, ...more };
    const payer = startProcess('test/client/support/payer.ts', config);
    onTestFinished(() => payer.kill());
    return { ...payer, result: async () => (await payer.message(({ result }) => result)).result };
  }

  return { ...context, directory, spawn };
}
