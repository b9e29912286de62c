import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const recipes = new URL('../../examples/recipes/', import.meta.url);
const docs = new URL('../../docs/', import.meta.url);

const blocks = readdirSync(docs, { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .flatMap((name) => [
    ...readFileSync(new URL(name, docs), 'utf8').matchAll(/^```tsx?\n(.*?)^```$/gms),
  ])
  .map(([, code]) => code);

test.each(readdirSync(recipes))('the docs quote %s exactly', (name) => {
  expect(blocks).toContain(readFileSync(new URL(name, recipes), 'utf8'));
});
