// One process of a fleet. It runs the commands that its parent sends, on a client of its own.
import { openStore } from './open-store.js';

const { storage, options, pid, stuckIn } = JSON.parse(process.argv[2]);
if (pid) Object.defineProperty(process, 'pid', { value: pid });

const { createClient } = await import('surefetch');
const { store } = await openStore(storage);

/** Says that the process has got this far, and goes no further. */
const stick = () => new Promise(() => process.send({ stuck: true }));

const client = createClient({
  scope: 'account:1',
  store,
  retry: { baseDelayMs: 10 },
  headers: stuckIn === 'headers' ? stick : undefined,
  onOutcome({ operation, status }) {
    if (stuckIn === 'onOutcome') return stick();
    process.send({ outcome: { id: operation.id, status } });
  },
  onError: (error) => process.send({ fault: `${error}` }),
  ...options,
});

const describeResponse = async (response) => ({
  status: response.status,
  body: await response.json(),
});
const describeError = ({ name, code }) => ({ error: name, code });
const request = (init) => ['/pay', { method: 'POST', json: { order: init.id }, ...init }];

const commands = {
  pay: (init) => client.fetch(...request(init)).then(describeResponse),
  enqueue: (init) => client.enqueue(...request(init)),
  resume: async () =>
    Promise.all(
      (await client.resume()).map(({ response, error }) =>
        response ? describeResponse(response) : describeError(error),
      ),
    ),
  start: async () => void client.start(),
  list: () => client.list(),
};

process.on('message', async ({ number, command, argument }) => {
  process.send({ number, result: await commands[command](argument).catch(describeError) });
});
process.on('disconnect', () => process.exit());
process.send({ ready: true });
