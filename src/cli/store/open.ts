import { statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Store } from '../../node.js';
import { fileStore } from '../../stores/file/index.js';
import { rootOf } from '../../stores/file/layout.js';
import { CommandError } from '../command.js';

const DEFAULT_DIRECTORY = '.surefetch';

export const STORE_OPTIONS = {
  dir: { type: 'string' },
  scope: { type: 'string' },
  origin: { type: 'string' },
} as const;

export const STORE_HELP = `  --dir DIRECTORY  What the app passes to fileStore(). Default: ${DEFAULT_DIRECTORY}
  --scope SCOPE    Only this scope, such as user:42
  --origin ORIGIN  Only this API, such as https://api.shop.example`;

function hasStore(directory: string): boolean {
  try {
    return statSync(rootOf(directory)).isDirectory();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return false;
    throw new CommandError(
      'no_access',
      `${directory} cannot be read (${code}). Run this as the user that runs the app.`,
    );
  }
}

/** A store that exists already. `fileStore` alone would show a wrong directory as an empty store. */
export function openStore(path = DEFAULT_DIRECTORY): Store {
  const directory = resolve(path);
  if (hasStore(directory)) return fileStore(directory);

  const isInside = basename(directory) === basename(rootOf(''));
  const near = isInside ? dirname(directory) : join(directory, DEFAULT_DIRECTORY);
  const advice = hasStore(near)
    ? `Did you mean --dir ${near}?`
    : 'Pass --dir what the app passes to fileStore(). The store appears with its first write.';
  throw new CommandError('no_store', `There is no file store in ${directory}. ${advice}`);
}
