import { bundleForBrowser } from '../../test/support/bundle.js';

const bundle = (source) => bundleForBrowser(source, { minify: true });

export async function buildPages(app) {
  return {
    '/': '<!doctype html><title>Checkout</title>',
    '/worker.js': await bundle("import { serve } from './bench/compare/worker.js'; serve();"),
    '/app.js': await bundle(`
      export { open } from './bench/compare/apps/${app}.js';
      export * from './bench/compare/page.js';`),
  };
}

/** One profile for an app: each start is a new tab. Its server's port gives it storage of its own. */
export function inChromium(browser, pages) {
  return {
    pages,
    async start(config) {
      const page = await browser.newPage();
      await page.goto(config.url);
      await page.evaluate(`import('/app.js').then(async ({ open, startInPage, stored }) => {
        window.caller = { ...(await startInPage(open, ${JSON.stringify(config)})), stored };
      })`);
      const call = (command, argument) =>
        page.evaluate(`caller.${command}(${JSON.stringify(argument)})`);
      return { call, stored: () => call('stored'), stop: () => page.close() };
    },
  };
}
