import { readFileSync } from 'node:fs';
import { defineConfig, type Options } from 'tsup';

const { paths } = JSON.parse(readFileSync('tsconfig.json', 'utf8')).compilerOptions;

// tsconfig's `paths` is the one list of entry points. The main one is built once per platform.
const { surefetch: _, ...subpaths } = paths as Record<string, [string]>;
const entry = {
  node: 'src/node.ts',
  browser: 'src/browser.ts',
  ...Object.fromEntries(
    Object.entries(subpaths).map(([name, [source]]) => [name.replace('surefetch/', ''), source]),
  ),
};

const shared: Options = {
  target: 'es2022',
  platform: 'neutral',
  removeNodeProtocol: false,
  external: [/^node:/],
  splitting: true,
  // Also mends the default import of ky in CommonJS.
  treeshake: true,
};

export default defineConfig([
  { ...shared, format: 'esm', entry: { ...entry, cli: 'src/cli/main.ts' }, dts: { entry } },
  { ...shared, format: 'cjs', entry, dts: { entry } },
]);
