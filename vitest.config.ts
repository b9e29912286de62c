import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';

const { paths } = JSON.parse(readFileSync('tsconfig.json', 'utf8')).compilerOptions;

export default defineConfig({
  resolve: {
    alias: Object.keys(paths).map((name) => ({
      find: new RegExp(`^${name}$`),
      replacement: resolve(paths[name][0]),
    })),
  },
  test: {
    include: ['test/**/*.test.{ts,tsx}'],
    // Most of the time goes to waiting on other processes, so few cores still keep three busy.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 15_000 } },
  },
});
