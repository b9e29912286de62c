// A client in a process of its own, on the default store. It runs one of the `plans` below.
import { createClient } from '../../../src/node.js';

const { plan, baseUrl, directory, uid, dieIn } = JSON.parse(process.argv[2]);
process.chdir(directory);
if (uid) process.setuid(uid);

const die = () => process.kill(process.pid, 'SIGKILL');
const client = createClient({ baseUrl, scope: 'user:1', ...(dieIn && { [dieIn]: die }) });
const pay = (id, json = { amount: 100 }) =>
  client.fetch('/transfers', { method: 'POST', id, json }).then(
    ({ status }) => ({ status }),
    ({ name, code, message }) => ({ name, code, message }),
  );

const plans = {
  nothing: () => ({}),
  pay: () => pay('order'),
  async payAndIdle() {
    client.start();
    client.subscribe(() => {});
    await client.fetch('/balance');
    return pay('order');
  },
  async payTooMuch() {
    process.on('SIGXFSZ', () => {});
    process.send('ready');
    await new Promise((resolve) => process.once('message', resolve));
    return pay('large', 'x'.repeat(500_000));
  },
};

process.send({ result: await plans[plan]() });
