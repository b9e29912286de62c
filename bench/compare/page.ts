import { startCaller } from './caller.js';

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** All that the origin has saved, as text. */
export async function stored() {
  const saved = [{ ...localStorage }];
  for (const { name } of await indexedDB.databases()) {
    const database = await result(indexedDB.open(name));
    for (const store of database.objectStoreNames) {
      saved.push(await result(database.transaction(store).objectStore(store).getAll()));
    }
    database.close();
  }
  const isBytes = (value) => value instanceof ArrayBuffer || ArrayBuffer.isView(value);
  return JSON.stringify(saved, (_, value) =>
    isBytes(value) ? new TextDecoder().decode(value) : value,
  );
}

export async function startInPage(open, config) {
  // A closed tab's locks linger for a moment, and would make this one a second tab.
  while (config.isAlone && (await navigator.locks.query()).held.length) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  Object.defineProperty(navigator, 'onLine', { value: !config.seemsOffline });
  const caller = await startCaller(open, config);
  if (config.seemsOffline) dispatchEvent(new Event('offline'));
  return caller;
}
