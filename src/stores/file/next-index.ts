import type { Archive } from './archive.js';
import { writeNewFile } from './disk.js';
import { bucketsFor, byHash, type Entry, encodePages } from './hash-index.js';

/**
 * Streams an archive's entries and `added` into a new index, leaving out those for which `goes`.
 * Returns the index's shape, the segments that it points into, and each segment's removed entries.
 */
export async function writeIndex(
  path: string,
  archive: Archive | undefined,
  added: Entry[],
  goes: (entry: Entry) => boolean,
) {
  const buckets = bucketsFor((archive?.manifest.rows ?? 0) + added.length);
  const inUse = new Set<number>();
  const removed = new Map<number, Entry[]>();
  let [rows, pages, earliest] = [0, 0, Infinity];

  function stays(entry: Entry): boolean {
    if (goes(entry)) {
      const others = removed.get(entry.segment);
      if (others) others.push(entry);
      else removed.set(entry.segment, [entry]);
      return false;
    }
    inUse.add(entry.segment);
    rows++;
    if (entry.lapsesAt < earliest) earliest = entry.lapsesAt;
    return true;
  }

  function* countedPages() {
    const runs = merge(archive?.entries() ?? [], added.sort(byHash), stays);
    for (const page of encodePages(runs, buckets)) {
      pages++;
      yield page;
    }
  }

  await writeNewFile(path, countedPages());
  return { shape: { buckets, pages, rows, earliest: String(earliest) }, inUse, removed };
}

/** Slots `added` among the entries that stay, keeping the order of hashes. */
function* merge(
  runs: Iterable<Entry[]>,
  added: Entry[],
  stays: (entry: Entry) => boolean,
): Generator<Entry[]> {
  let next = 0;
  for (const run of runs) {
    const merged: Entry[] = [];
    for (const entry of run) {
      while ((added[next]?.hash ?? Infinity) < entry.hash) merged.push(added[next++] as Entry);
      merged.push(entry);
    }
    yield merged.filter(stays);
  }
  yield added.slice(next).filter(stays);
}
