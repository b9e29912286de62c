import { closeSync, lchownSync, lstatSync, mkdirSync, openSync, readSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { hasCode, unlessMissing } from './errors.js';

const WRITE_BYTES = 2 ** 20;

/** The bytes at a place in a file. Fewer come back where the file ends. */
export type Read = (at: number, length: number) => Buffer;

export function readAt(
  fd: number,
  at: number,
  length: number,
  bytes = Buffer.allocUnsafe(length),
): Buffer {
  const count = readSync(fd, bytes, 0, length, at);
  return count === length ? bytes : bytes.subarray(0, count);
}

/** `undefined` if the file is missing. */
export function withFile<T>(path: string, use: (fd: number) => T): T | undefined {
  const fd = unlessMissing(() => openSync(path, 'r'));
  if (fd === undefined) return undefined;
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** Creates a private file and flushes it. Other work runs between its writes. */
export async function writeNewFile(path: string, chunks: Iterable<Buffer>): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    inheritOwner(path);
    let waiting: Buffer[] = [];
    let size = 0;
    for (const chunk of chunks) {
      waiting.push(chunk);
      size += chunk.length;
      if (size < WRITE_BYTES) continue;
      await file.writeFile(Buffer.concat(waiting));
      waiting = [];
      size = 0;
    }
    await file.writeFile(Buffer.concat(waiting));
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Creates a private directory, unless it is there, and flushes its name. */
export async function ensureDirectory(path: string): Promise<void> {
  try {
    mkdirSync(path, 0o700);
    inheritOwner(path);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
  await syncDirectory(dirname(path));
}

/** Keeps an operator who works as root from locking the application out of its own store. */
function inheritOwner(path: string): void {
  if (process.geteuid?.() !== 0) return;
  const { uid, gid } = statSync(dirname(path));
  if (uid !== lstatSync(path).uid) lchownSync(path, uid, gid);
}

/** Puts a directory's entries on disk, on the systems that have a way to ask for it. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const directory = await open(path, 'r');
  try {
    await directory.sync();
  } catch (error) {
    if (!hasCode(error, 'EINVAL')) throw error;
  } finally {
    await directory.close();
  }
}
