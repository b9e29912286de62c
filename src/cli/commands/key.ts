import { v4 as uuid } from 'uuid';
import { type Command, EXIT, usageError } from '../command.js';

export const key: Command = {
  summary: 'Print a new idempotency key',
  help: `Usage: surefetch key [--json]

Prints a random UUIDv4, for testing an endpoint by hand.`,

  async run(args) {
    if (args.length) throw usageError('key takes no arguments.');
    const key = uuid();
    return { exitCode: EXIT.ok, lines: [key], json: { key } };
  },
};
