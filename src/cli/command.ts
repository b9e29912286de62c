import { type ParseArgsConfig, parseArgs } from 'node:util';

export const EXIT = { ok: 0, failed: 1, usage: 2, inconclusive: 3 } as const;

export interface Result {
  exitCode: number;
  lines: string[];
  /** What `--json` prints in place of the lines. */
  json: unknown;
}

export interface Surroundings {
  stdin: AsyncIterable<Uint8Array>;
  /** Writes a line to standard error at once. */
  notify(line: string): void;
}

export interface Command {
  summary: string;
  help: string;
  run(args: string[], surroundings: Surroundings): Promise<Result>;
}

/** A failure that the user can mend. `usage` means that the command did nothing at all. */
export class CommandError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const usageError = (message: string) => new CommandError('usage', message);

export function parseOptions<Options extends NonNullable<ParseArgsConfig['options']>>(
  args: string[],
  options: Options,
) {
  try {
    return parseArgs({ args, options, allowPositionals: true, tokens: true });
  } catch (error) {
    throw usageError((error as Error).message.replaceAll('\n', ' '));
  }
}
