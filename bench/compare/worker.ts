import { serveWorkboxQueue } from '../peers/workbox-worker.js';
import { skewClock } from './caller.js';

export function serve() {
  // The worker outlives the page, and has a clock of its own to move.
  self.addEventListener('message', (event) => {
    if (!('skewMs' in event.data)) return;
    event.stopImmediatePropagation();
    skewClock(event.data.skewMs);
  });
  serveWorkboxQueue();
}
