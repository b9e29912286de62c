import { afterAll, afterEach, beforeAll, beforeEach, expect } from 'vitest';
import { startLab } from '../../examples/checkout/lab/lab.js';
import { FAULTS } from '../../examples/checkout/lab/state.js';
import { gate } from '../server/support.js';
import { launchChromium } from '../support/chromium.js';

const INVITES_PAYMENT = ['open', 'declined', 'refused', 'unsent'];

function reportPhases() {
  const report = ([{ target }]) => window.phaseShown(target.dataset.phase, Date.now());
  new MutationObserver(report).observe(document, {
    subtree: true,
    attributeFilter: ['data-phase'],
  });
}

/**
 * The example in Chromium, with a new customer for each test. The gateway's responses and webhooks
 * each wait at a gate, so that a test decides their order.
 */
export function useShop(databaseUrl = () => undefined) {
  const shop = {};
  let browser: unknown;

  beforeAll(async () => {
    browser = (await launchChromium()).browser();
    shop.lab = await startLab({
      port: 0,
      databaseUrl: await databaseUrl(),
      beforeResponse: () => shop.response.pass(),
      beforeWebhooks() {
        if (shop.lab.charges.at(-1).status === 'succeeded') shop.chargedAt ??= Date.now();
        return shop.webhooks.pass();
      },
    });
  });
  afterAll(() => Promise.all([browser?.close(), shop.lab?.stop()]));

  beforeEach(async () => {
    for (const fault of FAULTS) shop.lab.faults[fault] = false;
    Object.assign(shop, { response: gate(), webhooks: gate(), chargedAt: undefined });
    Object.assign(shop, { shown: [], errors: [] });
    shop.page = await shop.openTab(await browser.newContext());
    await shop.shows('open');
    shop.orderId = new URL(shop.page.url()).searchParams.get('order');
  });
  afterEach(async () => {
    shop.response.open();
    await Promise.all(
      browser
        .contexts()
        .slice(1)
        .map((context) => context.close()),
    );
  });

  return Object.assign(shop, {
    async openTab(context = shop.page.context(), url = shop.lab.url) {
      const page = await context.newPage();
      page.on('pageerror', (error) => shop.errors.push(error));
      await page.exposeFunction('phaseShown', (phase, at) => shop.shown.push({ page, phase, at }));
      await page.addInitScript(reportPhases);
      await page.goto(url);
      return page;
    },

    /** The same customer and order, in a browser that shares no saved payments. */
    async openOtherDevice() {
      const storageState = await shop.page.context().storageState();
      return shop.openTab(await browser.newContext({ storageState }));
    },

    shows: (phase, page = shop.page) => page.waitForSelector(`[data-phase=${phase}]`),

    /** The phases that a tab has gone through. */
    phases: (page = shop.page) =>
      shop.shown
        .filter((shown) => shown.page === page && shown.phase !== 'loading')
        .map(({ phase }) => phase)
        .filter((phase, n, all) => phase !== all[n - 1]),

    requests: (hop) => shop.lab.log.of(shop.orderId).filter((entry) => entry.hop === hop),
    keys: (hop) => new Set(shop.requests(hop).map(({ key }) => key)).size,
    charges: () => shop.lab.charges.filter(({ order }) => order === shop.orderId),

    /** Lets everything finish, then checks the money, the goods and all that any tab has said. */
    async expectPaidOnce() {
      shop.response.open();
      await shop.shows('paid');
      shop.webhooks.open();
      const accepted = () => shop.requests('webhook').filter((e) => e.result?.status === 200);
      await expect.poll(() => accepted().length).toBe(3 * shop.charges().length);

      const paid = shop.charges().filter(({ status }) => status === 'succeeded');
      expect(paid).toHaveLength(1);
      const customer = await shop.page.evaluate(() => localStorage.getItem('customer'));
      const headers = { authorization: `Bearer ${customer}` };
      const order = await fetch(`${shop.lab.url}/api/orders/${shop.orderId}`, { headers });
      expect(await order.json()).toMatchObject({ state: 'paid', fulfilments: 1 });
      expect(await shop.page.getByRole('status').innerText()).toContain(paid[0].card);

      const lies = shop.shown.filter(({ page, phase, at }) =>
        at < shop.chargedAt
          ? phase === 'paid'
          : INVITES_PAYMENT.includes(phase) && page.context() === shop.page.context(),
      );
      expect(lies.map(({ phase }) => phase)).toEqual([]);
      // A 500 would mean that the unique constraint, and not the lock, stopped a second fulfilment.
      const statuses = shop.lab.log.of(shop.orderId).map(({ result }) => result?.status);
      expect(statuses).not.toContain(500);
      expect(shop.errors).toEqual([]);
    },
  });
}
