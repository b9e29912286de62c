import { describe, expect, test } from 'vitest';
import { describeWithChromium } from '../support/requirements.js';
import { expectOneCharge, NO_RETRY, PAID, useChromium } from './support.js';

const order = { id: 'order:1' };
const NOT_SENT = { error: 'NotSentError', code: 'storage_failed' };

/** Runs in the page: keeps every connection, and each write transaction once it has completed. */
function watchTransactions() {
  const { transaction } = IDBDatabase.prototype;
  Object.assign(globalThis, { connections: new Set(), commits: [] });
  IDBDatabase.prototype.transaction = function (...args) {
    const made = transaction.apply(this, args);
    connections.add(this);
    if (made.mode === 'readwrite')
      made.addEventListener('complete', () => commits.push(made.durability));
    return made;
  };
}

/** Runs in the page: opens the client's database as other code on the site might. */
async function openDatabase() {
  const request = indexedDB.open('surefetch');
  await new Promise((resolve) => request.addEventListener('success', resolve));
  globalThis.database = request.result;
}

describeWithChromium('the client on IndexedDB', () => {
  const openSite = useChromium();

  test('completes a strict transaction before it sends, and before it returns a refusal', async () => {
    const { gateway, newTab } = await openSite();
    const { page } = await newTab();
    await page.evaluate(watchTransactions);
    gateway.script({ decline: true });
    const [status, atSend, atReturn] = await page.evaluate(async (init) => {
      const strict = () => commits.filter((durability) => durability === 'strict').length;
      let atSend = 0;
      shop.open({
        fetch(url, sent) {
          atSend = strict();
          return fetch(url, sent);
        },
      });
      return [(await shop.pay(init)).status, atSend, strict()];
    }, order);
    expect(status).toBe(402);
    expect(atSend).toBeGreaterThan(0);
    expect(atReturn).toBeGreaterThan(atSend);
  });

  test('saves 64 concurrent payments in a few transactions', async () => {
    const { gateway, newTab } = await openSite();
    const { page } = await newTab();
    await page.evaluate(watchTransactions);
    const strictCommits = await page.evaluate(async () => {
      await Promise.all(Array.from({ length: 64 }, (_, n) => shop.pay({ id: `order:${n}` })));
      return commits.filter((durability) => durability === 'strict').length;
    });
    expect(gateway.effects).toHaveLength(64);
    expect(strictCommits).toBeGreaterThan(0);
    expect(strictCommits).toBeLessThanOrEqual(4);
  });

  test('keeps no token, and no request after its outcome', async () => {
    const { gateway, newTab } = await openSite();
    const tab = await newTab({ ...NO_RETRY, headers: { authorization: 'Bearer first-token' } });
    await tab.page.evaluate(() => shop.list());
    await tab.page.evaluate(openDatabase);
    const dump = () =>
      tab.page.evaluate(async () => {
        const tables = [...database.objectStoreNames].map((name) => {
          const request = database.transaction(name).objectStore(name).getAll();
          return new Promise((done) =>
            request.addEventListener('success', () => done(request.result)),
          );
        });
        const asText = (_, value) =>
          ArrayBuffer.isView(value) ? new TextDecoder().decode(value) : value;
        return JSON.stringify(await Promise.all(tables), asText);
      });

    gateway.script({ lose: 'cut' });
    await tab.pay({
      ...order,
      json: { card: 'card-4242' },
      headers: { 'x-api-key': 'second-token' },
    });
    expect(await dump()).toContain('card-4242');
    expect(await dump()).not.toMatch(/-token/);

    await tab.open({
      headers: { authorization: 'Bearer third-token', 'x-api-key': 'fourth-token' },
    });
    expect(await tab.resume()).toEqual([PAID]);
    expect(await dump()).not.toMatch(new RegExp(`-token|card-4242|${gateway.keys()[0]}`));
  });

  describe('reopens a connection that was closed', () => {
    test('between calls', async () => {
      const { gateway, newTab } = await openSite();
      const tab = await newTab();
      await tab.page.evaluate(watchTransactions);
      expect(await tab.pay(order)).toEqual(PAID);
      await tab.page.evaluate(() => {
        for (const connection of connections) connection.close();
      });
      expect(await tab.pay(order)).toEqual(PAID);
      expect(await tab.page.evaluate(() => connections.size)).toBe(2);
      expect(gateway.requests).toHaveLength(1);
    });

    test("by the browser, when the user clears the site's data", async () => {
      const { newTab, origin } = await openSite();
      const tab = await newTab();
      await tab.pay(order);
      const devtools = await tab.devtools();
      await devtools.send('Storage.clearDataForOrigin', { origin, storageTypes: 'indexeddb' });
      expect(await tab.pay({ id: 'order:2' })).toEqual({ status: 201, body: { charge: 2 } });
    });

    test('for another tab that deletes the database', async () => {
      const [tab, other] = await (await openSite()).newTabs(2);
      await tab.pay(order);
      await other.page.evaluate(
        () =>
          new Promise((done) =>
            indexedDB.deleteDatabase('surefetch').addEventListener('success', () => done()),
          ),
      );
      expect(await tab.pay({ id: 'order:2' })).toEqual({ status: 201, body: { charge: 2 } });
    });
  });

  test('gives up on an open that never answers, sends nothing, and recovers', async () => {
    const { gateway, newTab } = await openSite();
    const blocker = await newTab();
    await blocker.page.evaluate(openDatabase);
    // The deletion waits for that connection, and every later open waits for the deletion.
    await blocker.page.evaluate(
      () =>
        new Promise((done) =>
          indexedDB.deleteDatabase('surefetch').addEventListener('blocked', () => done()),
        ),
    );
    const tab = await newTab({ timeoutMs: 2000 });
    expect(await tab.pay(order)).toMatchObject(NOT_SENT);
    expect(gateway.requests).toEqual([]);

    await blocker.page.close();
    await expect.poll(() => tab.list().catch(String)).toEqual([]);
    expect(await tab.pay(order)).toEqual(PAID);
    expectOneCharge(gateway);
  });

  test('reports a full quota with its cause, sends nothing, and keeps earlier records', async () => {
    const { gateway, newTab, origin } = await openSite();
    const tab = await newTab(NO_RETRY);
    const devtools = await tab.devtools();
    await devtools.send('Storage.overrideQuotaForOrigin', { origin, quotaSize: 500_000 });
    gateway.script({ lose: 'cut' });
    await tab.pay(order);

    const failure = await tab.page.evaluate(() => {
      // Chromium compresses what it stores.
      const noise = Array.from({ length: 32 }, () =>
        crypto.getRandomValues(new Uint8Array(65_536)),
      );
      return shop.pay({ id: 'order:2', body: new Blob(noise), json: undefined });
    });
    expect(failure).toMatchObject({ ...NOT_SENT, cause: 'QuotaExceededError' });
    expect(await tab.list()).toMatchObject([order]);
    expect(await tab.resume()).toEqual([PAID]);
    expectOneCharge(gateway);
  });

  test('sends nothing from a sandboxed frame, where IndexedDB is denied', async () => {
    const { gateway, newTab, origin } = await openSite();
    const { page } = await newTab();
    const script = await page.evaluate(async () => (await fetch('/shop.js')).text());
    await page.setContent('<iframe sandbox="allow-scripts" srcdoc="<p>checkout"></iframe>');
    const frame = page.frames()[1];
    await frame.addScriptTag({ content: script });
    const failure = await frame.evaluate((baseUrl) => {
      shop.open({ baseUrl });
      return shop.pay({ id: 'order:1' });
    }, origin);
    expect(failure).toMatchObject({ ...NOT_SENT, cause: 'SecurityError' });
    expect(gateway.requests).toEqual([]);
  });
});
