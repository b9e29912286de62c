import { Queue } from 'workbox-background-sync';

/**
 * The service worker's half of Workbox's queue, set up as its guide does: a POST that fails or gets
 * a 5xx is queued, and kept for 24 hours. The page's half is `connectWorkbox`.
 */
export function serveWorkboxQueue() {
  const queue = new Queue('payments', {
    maxRetentionTime: 24 * 60,
    // The browser decides when `sync` fires, minutes apart. The page's `replay` stands in for it.
    onSync: () => {},
  });

  async function sendOrQueue(request) {
    try {
      const response = await fetch(request.clone());
      if (response.status >= 500) throw new Error(`The server answered ${response.status}.`);
      return response;
    } catch (error) {
      await queue.pushRequest({ request });
      throw error;
    }
  }

  const commands = {
    async push(requests) {
      for (const { url, ...init } of requests) {
        await queue.pushRequest({ request: new Request(url, init) });
      }
    },
    replay: () => queue.replayRequests(),
    size: () => queue.size(),
  };

  async function answer({ data: { command, argument }, ports: [port] }) {
    try {
      port.postMessage({ value: await commands[command](argument) });
    } catch (error) {
      port.postMessage({ error: `${error}` });
    }
  }

  self.addEventListener('activate', (event) => event.waitUntil(self.clients.claim()));
  self.addEventListener('message', (event) => event.waitUntil(answer(event)));
  self.addEventListener('fetch', (event) => {
    if (event.request.method === 'POST') event.respondWith(sendOrQueue(event.request));
  });
}
