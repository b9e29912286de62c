import { createRequire } from 'node:module';
import { renameCurlJson } from './check/options.js';
import {
  type Command,
  CommandError,
  EXIT,
  type Result,
  type Surroundings,
  usageError,
} from './command.js';
import { check } from './commands/check.js';
import { forget } from './commands/forget.js';
import { key } from './commands/key.js';
import { list } from './commands/list.js';
import { printable, table } from './terminal.js';

const COMMANDS = new Map<string, Command>(Object.entries({ key, check, list, forget }));

const HELP = `Usage: surefetch COMMAND [options]

${table([...COMMANDS].map(([name, { summary }]) => [`  ${name}`, summary])).join('\n')}

  --json     Print the result, or the error, as JSON
  --help     Print this text, or a command's own
  --version  Print the version

Exit codes: 0 done or passed, 1 failed, 2 wrong usage, 3 inconclusive`;

interface Streams {
  stdin: Surroundings['stdin'];
  stdout: { write(text: string): unknown };
  stderr: { write(text: string): unknown };
}

const plain = (name: string, text: string): Result => ({
  exitCode: EXIT.ok,
  lines: text.split('\n'),
  json: { [name]: text },
});

/** Takes out the flags that every command has. Whatever follows `--` is not a flag. */
function splitFlags(args: string[]) {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const before = renameCurlJson(args.slice(0, end));
  const isFlag = (arg: string) => /^(--json|--help|-h|--version)$/.test(arg);
  return {
    flags: new Set(before.filter(isFlag)),
    words: [...before.filter((arg) => !isFlag(arg)), ...args.slice(end)],
  };
}

async function dispatch(words: string[], flags: Set<string>, surroundings: Surroundings) {
  const [name = '', ...args] = words[0] === 'help' ? words.slice(1) : words;
  const command = COMMANDS.get(name);
  if (flags.has('--version')) {
    return plain('version', createRequire(import.meta.url)('surefetch/package.json').version);
  }
  if (flags.has('--help') || flags.has('-h') || words[0] === 'help') {
    return plain('help', command?.help ?? HELP);
  }
  if (!command) throw usageError(`Start with a command: ${[...COMMANDS.keys()].join(', ')}.`);
  return command.run(args, surroundings);
}

/** Runs one command line and returns its exit code. All output passes through `printable` here. */
export async function run(args: string[], streams: Streams): Promise<number> {
  const { flags, words } = splitFlags(args);
  const notify = (line: string) => void streams.stderr.write(`${printable(line)}\n`);
  const surroundings = {
    notify,
    get stdin() {
      return streams.stdin;
    },
  };

  const result = await dispatch(words, flags, surroundings).catch((error: Error): Result => {
    const code = error instanceof CommandError ? error.code : 'failed';
    notify(`surefetch: ${error.message}`);
    if (code === 'usage') {
      notify(`See surefetch ${COMMANDS.has(words[0] ?? '') ? `${words[0]} ` : ''}--help.`);
    }
    const exitCode = code === 'usage' ? EXIT.usage : EXIT.failed;
    return { exitCode, lines: [], json: { error: { code, message: error.message } } };
  });

  const lines = flags.has('--json') ? [JSON.stringify(result.json)] : result.lines;
  streams.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
  return result.exitCode;
}
