import fc from 'fast-check';
import { expect, test } from 'vitest';
import { memoryStore } from '../../../src/stores/memory.js';
import { tempDirectory } from '../../support/temp.js';
import { bytes, contentsOf, tinyStore } from './support.js';

const SCOPES = ['a', 'a\0'];
const IDS = ['1', '2', '3', '../../4', '\ud800', '\ud801', '\x1e\t\n', ''];

const scope = fc.constantFrom(...SCOPES);
const write = fc.record({
  scope,
  id: fc.constantFrom(...IDS),
  stale: fc.nat(5).map((n) => n === 0),
  becomes: fc.constantFrom('open', 'grouped', 'finished', 'finished', 'deleted'),
  lapsesAt: fc.nat(9),
  bodyLength: fc.option(fc.nat(300), { freq: 3, nil: undefined }),
});
const step = fc.record({
  handle: fc.nat(2),
  action: fc.oneof(
    {
      weight: 8,
      arbitrary: fc.record({ writes: fc.array(write, { minLength: 1, maxLength: 8 }) }),
    },
    fc.record({ sweep: fc.tuple(fc.nat(9), fc.option(scope, { nil: undefined })) }),
    fc.constant({ close: true }),
    fc.constant({ restart: true }),
  ),
});

async function everythingIn(store) {
  const seen = { scopes: (await store.scopes()).sort() };
  for (const scope of SCOPES) {
    seen[`in ${scope}`] = {
      rows: await Promise.all(IDS.map((id) => store.get(scope, id))),
      list: await store.list(scope),
      first: await store.first(scope, 'g'),
      count: await store.count(scope),
    };
  }
  return seen;
}

async function run(steps) {
  const directory = tempDirectory();
  const model = memoryStore();
  const handles = [0, 1, 2].map(() => tinyStore(directory));
  let written = 0;

  async function changeFor({ scope, id, stale, becomes, lapsesAt, bodyLength }) {
    const revision = `r${++written}`;
    const row = {
      id,
      revision,
      head: `<${revision}>`,
      group: becomes === 'grouped' ? 'g' : undefined,
      lapsesAt: becomes === 'finished' ? lapsesAt : undefined,
      body: bodyLength === undefined ? undefined : bytes(revision.repeat(bodyLength)),
    };
    const expected = stale ? 'gone' : (await model.get(scope, id))?.revision;
    return { scope, id, expected, row: becomes === 'deleted' ? undefined : row, flush: false };
  }

  for (const { handle, action } of steps) {
    const store = handles[handle];
    if (action.writes) {
      const changes = [];
      const results = [];
      for (const wanted of action.writes) {
        changes.push(await changeFor(wanted));
        results.push(await model.write(changes.at(-1)));
      }
      expect(await Promise.all(changes.map(store.write))).toEqual(results);
    } else if (action.sweep) {
      await Promise.all([model.sweep(...action.sweep), store.sweep(...action.sweep)]);
    } else if (action.close) await store.close();
    else handles[handle] = tinyStore(directory);
    expect(await everythingIn(handles[(handle + 1) % 3])).toEqual(await everythingIn(model));
  }

  await handles[0].close();
  const heads = (text) => (text.match(/<r\d+>/g) ?? []).sort();
  const rows = await Promise.all(SCOPES.flatMap((scope) => IDS.map((id) => model.get(scope, id))));
  expect(heads(Object.values(contentsOf(directory)).join())).toEqual(heads(JSON.stringify(rows)));
}

test('three handles agree with memoryStore, and close() leaves only the rows on disk', () =>
  fc.assert(fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 40 }), run), {
    seed: Number(process.env.SEED ?? 1),
    numRuns: Number(process.env.RUNS ?? 20),
  }));
