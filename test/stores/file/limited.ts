// Runs store calls as they arrive, in a process that a test can restrict.
import { fileStore } from 'surefetch/file';
import { put, remove, rowOf, SCOPE } from './support.js';

const { directory, uid } = JSON.parse(process.argv[2]);
// Root ignores file modes.
if (uid && process.getuid() === 0) process.setuid(uid);
const store = fileStore(directory);
const calls = {
  put: (id, size = 0) => put(store, rowOf(id, { body: new Uint8Array(size) })),
  remove: (id) => remove(store, rowOf(id)),
  list: async () => (await store.list(SCOPE)).map(({ id }) => id),
  watch: async () => Boolean(store.watch(SCOPE, () => {})),
  close: async () => (await store.close()) ?? 'closed',
};

process.on('message', async (batch) => {
  const failed = ({ message, code, written }) => ({ message, code, written });
  process.send(
    await Promise.all(batch.map(([name, ...args]) => calls[name](...args).catch(failed))),
  );
});
process.send('started');
