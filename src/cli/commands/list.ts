import type { UnresolvedOperation } from '../../node.js';
import { type Command, EXIT, parseOptions, usageError } from '../command.js';
import { describe, findAccounts, readAccount } from '../store/accounts.js';
import { openStore, STORE_HELP, STORE_OPTIONS } from '../store/open.js';
import { counted, quoted, table } from '../terminal.js';

const COLUMNS = ['ID', 'STATE', 'KEY', 'ATTEMPTS', 'CREATED', 'REQUEST'];

const toRow = ({ id, state, key, attempts, createdAt, method, url }: UnresolvedOperation) => [
  quoted(id),
  state,
  key ?? '',
  `${attempts}`,
  new Date(createdAt).toISOString().replace(/\.\d+/, ''),
  // A query string may hold a credential.
  `${method} ${new URL(url).pathname}`,
];

export const list: Command = {
  summary: 'Show the unresolved operations in a file store',
  help: `Usage: surefetch list [DIRECTORY] [options]

Shows the unresolved operations of every scope, oldest first. It sends nothing and changes
nothing, so it is safe while the app runs.

${STORE_HELP}
  --json           Print JSON, which adds each whole URL, meta, group and expiry

Exit codes: 0 listed, 1 no store there or an unreadable record, 2 wrong usage`,

  async run(args, { notify }) {
    const { values, positionals } = parseOptions(args, STORE_OPTIONS);
    if (positionals.length > (values.dir === undefined ? 1 : 0)) {
      throw usageError('Give one directory, in quotes if it has spaces.');
    }
    const store = openStore(values.dir ?? positionals[0]);

    const found = [];
    for (const account of await findAccounts(store, values)) {
      found.push({ account, ...(await readAccount(store, account)) });
    }
    const operations = found.flatMap(({ account, operations }) =>
      operations.map((operation) => ({ ...account, ...operation })),
    );
    const unreadable = found.flatMap(({ account, problems }) =>
      problems.map((message) => ({ ...account, message })),
    );
    for (const problem of unreadable) notify(`${describe(problem)}: ${problem.message}`);

    const sections = found
      .filter(({ operations }) => operations.length)
      .flatMap(({ account, operations }) => [
        describe(account),
        ...table([COLUMNS, ...operations.map(toRow)]).map((line) => `  ${line}`),
        '',
      ]);
    const rest = unreadable.length ? `, and ${unreadable.length} unreadable` : '';
    return {
      exitCode: unreadable.length ? EXIT.failed : EXIT.ok,
      lines: [...sections, `${counted(operations.length, 'unresolved operation')}${rest}.`],
      json: { operations, unreadable },
    };
  },
};
