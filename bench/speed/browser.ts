import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { bundleForBrowser } from '../../test/support/bundle.js';
import { findChromium, NO_CHROMIUM } from '../../test/support/chromium.js';
import { answerPayment } from '../support/api.js';
import { printTable, printTargets } from '../support/report.js';

const page = (script) => `<!doctype html><body><script type="module" src="${script}"></script>`;

async function files() {
  return {
    '/': page('page.js'),
    '/page.js': await bundleForBrowser("import './bench/speed/browser-page.ts'", {
      ignoreAnnotations: true,
    }),
    '/workbox/': page('frame.js'),
    '/workbox/frame.js': await bundleForBrowser(
      "import { connectWorkbox } from './bench/peers/workbox.ts'; self.workbox = connectWorkbox('worker.js')",
    ),
    '/workbox/worker.js': await bundleForBrowser(
      "import { serveWorkboxQueue } from './bench/peers/workbox-worker.ts'; serveWorkboxQueue()",
      { define: { 'process.env.NODE_ENV': '"production"' } },
    ),
  };
}

/** Opens the page with no debugger attached, since one slows `fetch` by a third. */
async function measureIn(chromium) {
  const served = await files();
  const server = createServer(async (request, response) => {
    if (request.method === 'POST') return answerPayment(request, response);
    if (request.method === 'PUT') server.emit('figures', await json(request));
    response.setHeader(
      'content-type',
      request.url.endsWith('.js') ? 'text/javascript' : 'text/html',
    );
    response.end(served[request.url]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const profile = mkdtempSync(join(tmpdir(), 'surefetch-bench-'));
  const flags = [
    '--headless',
    '--disable-gpu',
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
    `--user-data-dir=${profile}`,
    ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
  ];
  const browser = spawn(chromium, [...flags, `http://127.0.0.1:${server.address().port}/`], {
    stdio: 'ignore',
  });
  const exited = once(browser, 'exit');
  try {
    const [figures] = await once(server, 'figures', { signal: AbortSignal.timeout(900_000) });
    if (figures.error) throw new Error(figures.error);
    return figures;
  } finally {
    browser.kill();
    await exited;
    server.close().closeAllConnections();
    await rm(profile, { recursive: true, force: true, maxRetries: 10 });
  }
}

export async function run() {
  const chromium = findChromium();
  if (!chromium) throw new Error(NO_CHROMIUM);
  const version = /\d+/.exec(execFileSync(chromium, ['--version'], { stdio: 'pipe' }));
  const { one, many, drains, backlogs } = await measureIn(chromium);

  printTable(
    `Chromium ${version}, operations a second`,
    ['', '1 in flight', '64 in flight', 'draining 1 000'],
    [...Object.keys(one), 'Workbox'].map((name) => [name, one[name], many[name], drains[name]]),
  );
  const [small, large] = backlogs;
  printTable(
    'IndexedDB backlog, with no network: µs per operation',
    ['', '10 000', '100 000', 'ratio'],
    Object.keys(small).map((name) => [name, small[name], large[name], large[name] / small[name]]),
  );
  printTargets('Chromium targets', [
    [
      '64 in flight, against offline-transactions',
      many.surefetch / many['offline-transactions'],
      2,
    ],
    ['64 in flight, against bare fetch', many.surefetch / many['bare fetch'], 0.7],
    ['draining, against Workbox', drains.surefetch / drains.Workbox, 2],
  ]);
}
