import {
  type Checks,
  changed,
  holds,
  insert,
  lacks,
  lists,
  OTHER_SCOPE,
  range,
  replace,
  row,
  SCOPE,
  same,
  saved,
} from './support.js';

export const writeChecks: Checks = {
  async 'starts empty'(store) {
    await lacks(store, 'a', 'on empty storage');
    await lists(store, [], 'on empty storage');
    same(await store.first(SCOPE, 'queue'), undefined, 'first() on empty storage');
    await store.sweep(Date.now());
  },

  async 'inserts only if the id is absent'(store) {
    const first = await saved(store, row('a'));
    same(await insert(store, row('a')), false, 'a second insert of one id');
    await holds(store, first, 'after a second insert');
    await lists(store, [first], 'after a second insert');
  },

  async 'replaces and deletes only the expected revision'(store) {
    const first = await saved(store, row('a'));
    const second = await changed(store, first, row('a'));
    same(await replace(store, first, row('a')), false, 'a replace of an old revision');
    same(await replace(store, first, undefined), false, 'a delete of an old revision');
    await holds(store, second, 'after stale writes');
    await lists(store, [second], 'after stale writes');
    await changed(store, second, undefined);
    await lacks(store, 'a', 'after a delete');
    await lists(store, [], 'after a delete');
  },

  async 'lets a late writer revive and overwrite nothing'(store, open) {
    const late = await open();
    const old = await saved(late, row('a'));
    await changed(store, old, undefined);
    same(await replace(late, old, row('a')), false, 'a replace of a deleted row');
    same(await replace(late, old, undefined), false, 'a delete of a deleted row');
    await lacks(store, 'a', 'after a late write');
    const reused = await saved(store, row('a'));
    same(await replace(late, old, row('a')), false, "a replace of the id's former row");
    same(await replace(late, old, undefined), false, "a delete of the id's former row");
    await holds(late, reused, 'after a late write');
  },

  async 'lets one of several competing inserts win'(store, open) {
    const handles = [store, store, await open(), await open()];
    const races = range(25).map(async (n) => {
      const rows = handles.map(() => row(`id-${n}`));
      const won = await Promise.all(rows.map((row, i) => insert(handles[i] ?? store, row)));
      const winners = rows.filter((_, i) => won[i]);
      same(winners.length, 1, 'the number of competing inserts that succeed');
      for (const winner of winners) {
        for (const handle of handles) await holds(handle, winner, 'after competing inserts');
      }
      return winners;
    });
    await lists(store, (await Promise.all(races)).flat(), 'after competing inserts');
  },

  async 'lets one of several competing replaces and deletes win'(store, open) {
    const handles = [store, store, await open(), await open()];
    const races = range(25).map(async (n) => {
      const old = await saved(store, row(`id-${n}`));
      const rows = handles.map((_, i) => (i === n % 5 ? undefined : row(old.id)));
      const won = await Promise.all(rows.map((row, i) => replace(handles[i] ?? store, old, row)));
      same(won.filter(Boolean).length, 1, 'the number of competing writes that succeed');
      const winner = rows[won.indexOf(true)];
      for (const handle of handles) {
        if (winner) await holds(handle, winner, 'after competing writes');
        else await lacks(handle, old.id, 'after a delete won');
      }
      return winner ?? [];
    });
    await lists(store, (await Promise.all(races)).flat(), 'after competing writes');
  },

  async 'applies concurrent changes of one id as if one at a time'(store) {
    const [first, second, third] = [row('a'), row('a', { body: undefined }), row('a')];
    const changes = [
      { old: undefined, row: first },
      { old: undefined, row: row('a') },
      { old: first, row: second },
      { old: first, row: row('a') },
      { old: second, row: undefined },
      { old: undefined, row: third },
      { old: third, row: row('a', { body: undefined }) },
    ];
    const applied = await Promise.all(
      changes.map(({ old, row }) => (old ? replace(store, old, row) : insert(store, row))),
    );
    // Calls that overlap may take effect in any order, so follow whichever chain was reported.
    const pending = changes.filter((_, index) => applied[index]);
    same(pending.length > 0, true, 'whether any of the writes succeeded');
    let current: ReturnType<typeof row> | undefined;
    while (pending.length) {
      const index = pending.findIndex(({ old }) => old?.revision === current?.revision);
      const next = index < 0 ? undefined : pending.splice(index, 1)[0];
      if (!next) throw new Error(`No order of one id's writes gives the results ${applied}.`);
      current = next.row && { ...next.row, body: next.row.body ?? current?.body };
    }
    if (current) await holds(store, current, 'after concurrent changes');
    await lists(store, current ? [current] : [], 'after concurrent changes');
  },

  async 'keeps scopes apart'(store) {
    const mine = await saved(store, row('a', { group: 'queue' }));
    await lacks(store, 'a', 'in another scope', OTHER_SCOPE);
    same(await store.first(OTHER_SCOPE, 'queue'), undefined, 'first() in another scope');
    same(await replace(store, mine, undefined, OTHER_SCOPE), false, 'a delete in another scope');
    const theirs = await saved(store, row('a'), OTHER_SCOPE);
    await lists(store, [mine], 'with two scopes');
    await changed(store, mine, undefined);
    await holds(store, theirs, 'after a delete in another scope', OTHER_SCOPE);
    await lists(store, [theirs], 'after a delete in another scope', OTHER_SCOPE);
  },

  async 'takes many writes at once'(store) {
    const rows = await Promise.all(range(500).map((n) => saved(store, row(`id-${n}`))));
    await lists(store, rows, 'after 500 inserts');
    await Promise.all(rows.slice(100).map((old) => changed(store, old, undefined)));
    await lists(store, rows.slice(0, 100), 'after 400 deletes');
  },
};
