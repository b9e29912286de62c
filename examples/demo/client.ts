// The app, in a process of its own. `main.ts` runs it to pay, kills it, and runs it again to resume.
import { createClient } from 'surefetch';
import { fileStore } from 'surefetch/file';
import { note } from './timeline.js';

const [task, baseUrl, directory] = process.argv.slice(2) as ['pay' | 'resume', string, string];

const client = createClient({
  baseUrl,
  scope: 'user:ada',
  store: fileStore(directory),
  onEvent({ type, key, attempts: attempt }) {
    if (type === 'saved') note('client', 'saves the request and its key to disk', { key });
    if (type === 'retry') note('client', 'gets no response, and retries', { attempt, key });
  },
  async onOutcome({ operation: { key, attempts: attempt }, status, response }) {
    const { id } = await response.json();
    note('client', `gets ${response.status}: ${status} as ${id}`, { attempt, key });
  },
});

const pay = () =>
  client.fetch('/transfers', { method: 'POST', json: { cents: 2500 }, id: 'order:1042' });

if (task === 'pay') {
  await pay();
} else {
  for (const { id, key } of await client.list()) {
    note('client', `finds ${id} on disk, and resumes once the dead process's lease ends`, { key });
  }
  const [outcome] = await client.resume();
  if (outcome?.status !== 'succeeded') throw new Error('The payment was not resumed.');

  const { id } = await (await pay()).json();
  note('client', `is asked to pay the order again: answers ${id} from its receipt`);
}
await client.close();
