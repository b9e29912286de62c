/**
 * The page's half of Workbox's queue. `workerUrl` serves a bundle that calls `serveWorkboxQueue()`.
 * Once this resolves, the page's own POSTs go through the worker too.
 */
export async function connectWorkbox(workerUrl) {
  const { serviceWorker } = navigator;
  const controlled = new Promise((resolve) => {
    if (serviceWorker.controller) resolve();
    else serviceWorker.addEventListener('controllerchange', resolve, { once: true });
  });
  await serviceWorker.register(workerUrl, { type: 'module' });
  await controlled;

  const ask = (command, argument) =>
    new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => {
        if (data.error) reject(new Error(data.error));
        else resolve(data.value);
      };
      serviceWorker.controller.postMessage({ command, argument }, [port2]);
    });

  return {
    /** Queues `{ url, method, headers, body }` requests without sending them. */
    push: (requests) => ask('push', requests),
    /** Workbox's own `replayRequests()`. It rejects at the first request that gets no response. */
    replay: () => ask('replay'),
    size: () => ask('size'),
  };
}
