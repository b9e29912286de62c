import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));

const browserEntry = {
  name: 'browser-entry',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^surefetch$/ }, () => ({ path: `${root}src/browser.ts` })),
};

/** Bundles module text for a browser, with `surefetch` as its browser entry point. */
export async function bundleForBrowser(contents, options = {}) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: root, loader: 'tsx' },
    absWorkingDir: root,
    plugins: [browserEntry],
    bundle: true,
    format: 'esm',
    platform: 'browser',
    write: false,
    ...options,
  });
  return outputFiles[0].text;
}
