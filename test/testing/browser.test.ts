import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { bundleForBrowser } from '../support/bundle.js';
import { launchChromium } from '../support/chromium.js';
import { startGateway } from '../support/gateway.js';
import { describeWithChromium } from '../support/requirements.js';

const PAGE = `
  import { HttpResponse, http } from 'msw';
  import { setupWorker } from 'msw/browser';
  import { createClient } from 'surefetch';
  import { idempotentMock } from 'surefetch/testing';

  globalThis.checkOut = async (faults) => {
    const pay = idempotentMock(() => HttpResponse.json({ paid: true }, { status: 201 }));
    await setupWorker(http.post('/payments', pay)).start({ quiet: true });
    pay.script(...faults);
    const client = createClient({ scope: 'user:1', retry: { baseDelayMs: 1 } });
    const send = () => client.fetch('/payments', { method: 'POST', json: {}, id: 'order:1' });
    const { code } = await send().catch((error) => error);
    const body = await (await send()).json();
    return { code, body, requests: pay.requests.length, keys: pay.keys.length, effects: pay.effects };
  };
`;

test('the entry point needs neither Node nor msw to load', async () => {
  const bundle = await bundleForBrowser("export * from 'surefetch/testing'", {
    external: ['msw', 'node:*'],
  });
  expect(bundle).toContain('storeSuite');
  expect(bundle).not.toMatch(/from "(msw|node:)/);
});

describeWithChromium('with msw in a browser', () => {
  test('faults reach the page through the service worker', async () => {
    const worker = new URL('../../node_modules/msw/lib/mockServiceWorker.js', import.meta.url);
    const site = await startGateway({
      pages: {
        '/': '<script type="module" src="/page.js"></script>',
        '/page.js': await bundleForBrowser(PAGE),
        '/mockServiceWorker.js': readFileSync(worker),
      },
    });
    onTestFinished(site.close);
    const browser = await launchChromium();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(site.url);

    const faults = ['unavailable', 'lose-response', 'cut-body', 'in-progress', 'redirect'];
    expect(await page.evaluate((script) => checkOut(script), faults)).toEqual({
      code: 'held',
      body: { paid: true },
      requests: 6,
      keys: 1,
      effects: 1,
    });
    expect([site.requests, errors]).toEqual([[], []]);
  });
});
