import { beforeAll, expect, test } from 'vitest';
import { storeSuite } from '../../src/testing/store-suite.js';
import { useChromium } from '../browser/support.js';
import { bundleForBrowser } from '../support/bundle.js';
import { describeWithChromium } from '../support/requirements.js';

const SUITE = `
  import { idbStore } from 'surefetch/idb';
  import { storeSuite } from './src/testing/store-suite.ts';
  export const checks = storeSuite(() => ({ open: () => idbStore() }));
`;

describeWithChromium('idbStore in Chromium', () => {
  const openSite = useChromium();
  const pages = {};
  beforeAll(async () => {
    pages['/suite.js'] = await bundleForBrowser(SUITE);
  });

  // Here the suite only lends its names. Each check runs in a page, on an origin of its own.
  for (const [index, { name }] of storeSuite(() => {}).entries()) {
    test(name, async () => {
      const { page } = await (await openSite({ pages })).newTab();
      const run = `import('/suite.js').then(({ checks }) => checks[${index}].run())`;
      await expect(page.evaluate(run)).resolves.toBeUndefined();
    });
  }

  test('commits concurrent writes in one transaction, strict if any of them asks', async () => {
    const { page } = await (await openSite()).newTab();
    const durabilities = await page.evaluate(async () => {
      const store = idbStore();
      const write = (id, flush) =>
        store.write({ scope: 's', id, row: { id, revision: id, head: '' }, flush });
      await write('first', true);

      const { transaction } = IDBDatabase.prototype;
      const made = [];
      IDBDatabase.prototype.transaction = function (...args) {
        made.push(transaction.apply(this, args));
        return made.at(-1);
      };
      await Promise.all(Array.from({ length: 64 }, (_, n) => write(`${n}`, n === 40)));
      return made.map(({ durability }) => durability);
    });
    expect(durabilities).toEqual(['strict']);
  });

  test('keeps databases of different names apart', async () => {
    const { page } = await (await openSite()).newTab();
    const counts = await page.evaluate(async () => {
      const row = { id: 'a', revision: '1', head: '' };
      await idbStore('one').write({ scope: 's', id: 'a', row, flush: true });
      return Promise.all(['one', 'two'].map((name) => idbStore(name).count('s')));
    });
    expect(counts).toEqual([1, 0]);
  });
});
