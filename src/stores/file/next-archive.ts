import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { sweptBy } from './archive.js';
import { inheritOwner, syncDirectory, writeNewFile } from './disk.js';
import { hasCode } from './errors.js';
import type { Manifest } from './frame.js';
import type { Generation } from './generation.js';
import { bucketsFor, byHash, type Entry, encodePages, hashId, hashScope } from './hash-index.js';
import { archiveOf } from './layout.js';
import { blankRows } from './segment.js';

/** A row on its way into the next generation. */
export interface Survivor {
  scope: string;
  id: string;
  lapsesAt: number | undefined;
  size: number;
  encode(): Buffer;
}

/**
 * Writes the archive that follows a sealed generation: its rows, less those that were replaced,
 * deleted or swept, plus `arrivals`. `draft` names a new file.
 */
export async function nextArchive(
  sealed: Generation,
  arrivals: Survivor[],
  draft: (directory: string, ending: string) => string,
): Promise<Manifest | undefined> {
  const { archive, journal } = sealed;
  const replaced = replacedEntries(sealed);
  const sweeps =
    archive && Number(journal.state.seal?.sweep?.until) >= Number(archive.manifest.earliest);
  if (!arrivals.length && !replaced.size && !sweeps && !archive?.indexIsDamaged) {
    return archive?.manifest;
  }

  const directory = archiveOf(journal.root);
  await createDirectory(directory, journal.root);
  const names = { ...archive?.manifest.segments };
  const added: Entry[] = [];
  if (arrivals.length) {
    const segment = sealed.number + 1;
    const name = draft(directory, 'rows');
    names[segment] = name;
    await writeNewFile(join(directory, name), segmentFrames(arrivals, segment, added));
  }

  const swept = sweptBy(journal.state.seal);
  const removed = new Map<number, Entry[]>();
  const kept = new Set<number>();
  let [rows, pages, earliest] = [0, 0, Infinity];
  function* keptEntries() {
    for (const run of merge(archive?.entries() ?? [], added.sort(byHash))) {
      yield run.filter((entry) => {
        const { segment } = entry;
        if (
          swept(entry) ||
          (replaced.has(entry.hash) && replaced.get(entry.hash)?.has(placeOf(entry)))
        ) {
          if (!removed.get(segment)?.push(entry)) removed.set(segment, [entry]);
          return false;
        }
        kept.add(segment);
        rows++;
        if (entry.lapsesAt < earliest) earliest = entry.lapsesAt;
        return true;
      });
    }
  }
  const buckets = bucketsFor((archive?.manifest.rows ?? 0) + added.length);
  function* countedPages() {
    for (const page of encodePages(keptEntries(), buckets)) {
      pages++;
      yield page;
    }
  }
  const index = draft(directory, 'index');
  await writeNewFile(join(directory, index), countedPages());
  await syncDirectory(directory);

  // The seal has settled these removals, whichever process goes on to publish the generation.
  for (const [segment, entries] of removed) {
    if (kept.has(segment)) await blankRows(join(directory, names[segment] as string), entries);
  }
  const segments = Object.fromEntries(
    [...kept].map((segment) => [segment, names[segment] as string]),
  );
  return rows ? { index, buckets, pages, rows, earliest: String(earliest), segments } : undefined;
}

const placeOf = ({ segment, at }: Entry) => `${segment}:${at}`;

/** The places of the archived rows whose ids the journal changed, by hash. */
function replacedEntries({ archive, journal }: Generation): Map<number, Set<string>> {
  const replaced = new Map<number, Set<string>>();
  for (const [scope, { changed }] of archive ? journal.state.scopes : []) {
    for (const id of changed.keys()) {
      for (const { entry } of archive?.lookUp(scope, id) ?? []) {
        replaced.set(
          entry.hash,
          (replaced.get(entry.hash) ?? new Set<string>()).add(placeOf(entry)),
        );
      }
    }
  }
  return replaced;
}

async function createDirectory(directory: string, parent: string): Promise<void> {
  try {
    mkdirSync(directory, 0o700);
    inheritOwner(directory);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
  await syncDirectory(parent);
}

/** The frames of a new segment. Their entries collect in `entries`. */
function* segmentFrames(rows: Survivor[], segment: number, entries: Entry[]): Generator<Buffer> {
  let at = 0;
  for (const { scope, id, lapsesAt, encode } of rows) {
    const frame = encode();
    const { length } = frame;
    entries.push({
      hash: hashId(scope, id),
      ...hashScope(scope),
      lapsesAt: lapsesAt as number,
      segment,
      at,
      length,
    });
    at += length;
    yield frame;
  }
}

/** Slots `added` into the runs, keeping the order of hashes. */
function* merge(runs: Iterable<Entry[]>, added: Entry[]): Generator<Entry[]> {
  let next = 0;
  for (const run of runs) {
    const merged: Entry[] = [];
    for (const entry of run) {
      while ((added[next]?.hash ?? Infinity) < entry.hash) merged.push(added[next++] as Entry);
      merged.push(entry);
    }
    yield merged;
  }
  yield added.slice(next);
}
