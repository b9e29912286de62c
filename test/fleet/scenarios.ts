import { expect, onTestFinished, test } from 'vitest';
import { latch, startGateway } from '../support/gateway.js';
import { startProcess } from '../support/process.js';

const MEMBER = new URL('member.ts', import.meta.url);
const PAID = { status: 201, body: { charge: 1 } };
const order = { id: 'order:1' };

async function startMember(config) {
  const { child, messages, message, kill } = startProcess(MEMBER, config);
  const sent = (field) => messages.flatMap((each) => each[field] ?? []);
  onTestFinished(async () => {
    await kill();
    expect(sent('fault')).toEqual([]);
  });
  await message(({ ready }) => ready);

  let commands = 0;
  const run = (command) => async (argument) => {
    const number = ++commands;
    child.send({ number, command, argument });
    return (await message((each) => each.number === number)).result;
  };
  return {
    ...Object.fromEntries(
      ['pay', 'enqueue', 'resume', 'start', 'list'].map((name) => [name, run(name)]),
    ),
    /** Starts a payment that the process will not live to see the end of. */
    beginPaying: (argument) => child.send({ command: 'pay', argument }),
    outcomes: () => sent('outcome'),
    stuck: () => message(({ stuck }) => stuck),
    freeze: () => child.kill('SIGSTOP'),
    wake: () => child.kill('SIGCONT'),
    kill,
  };
}

/** What a fleet must do on any store. `newStorage` returns `{ kind, place }` for one test. */
export function fleetScenarios(newStorage) {
  async function setUp() {
    const storage = await newStorage();
    const gateway = await startGateway();
    onTestFinished(() => gateway.close());
    const member = ({ options, ...config } = {}) =>
      startMember({ storage, options: { baseUrl: gateway.url, ...options }, ...config });
    const members = (count) => Promise.all(Array.from({ length: count }, () => member()));
    function expectOneCharge() {
      expect(gateway.keys()).toEqual([expect.any(String)]);
      expect(gateway.effects).toHaveLength(1);
    }
    return { gateway, member, members, expectOneCharge };
  }

  test('eight processes that submit one id make one charge, and each gets the response', async () => {
    const { gateway, members } = await setUp();
    const fleet = await members(8);
    // The first round also races to create the store.
    for (let charge = 1; charge <= 5; charge++) {
      gateway.script({ lose: charge % 2 ? 'drop' : undefined });
      const responses = await Promise.all(fleet.map((each) => each.pay({ id: `order:${charge}` })));
      expect(responses).toEqual(Array(8).fill({ status: 201, body: { charge } }));
    }
    expect(gateway.keys()).toHaveLength(5);
    expect(gateway.effects).toHaveLength(5);
    expect(await fleet[0].list()).toEqual([]);
  });

  test('three processes that resume one record send it one at a time', async () => {
    const { gateway, members, expectOneCharge } = await setUp();
    const fleet = await members(3);
    gateway.script({ redirect: '/login' }, { front: { status: 503 } }, { delayMs: 1000 });
    expect(await fleet[0].pay(order)).toMatchObject({ code: 'held' });
    expect(await Promise.all(fleet.map((each) => each.resume()))).toEqual([[PAID], [PAID], [PAID]]);
    expect(gateway.requests).toHaveLength(3);
    expect(gateway.peak()).toBe(1);
    expectOneCharge();
  });

  test('a running process finishes what others were killed in: after the save, in mid-request, in onOutcome', async () => {
    const { gateway, member } = await setUp();
    const [saved, sending, delivering, survivor] = await Promise.all(
      ['headers', undefined, 'onOutcome', undefined].map((stuckIn) => member({ stuckIn })),
    );
    gateway.script({ lose: 'hang' });
    sending.beginPaying({ id: 'sending' });
    await gateway.received();
    saved.beginPaying({ id: 'saved' });
    delivering.beginPaying({ id: 'delivering' });
    await Promise.all([saved.stuck(), delivering.stuck()]);
    const keys = (await survivor.list()).map(({ key }) => key);
    await survivor.start();
    await Promise.all([saved, sending, delivering].map((each) => each.kill()));

    await expect.poll(survivor.list).toEqual([]);
    const delivered = survivor.outcomes().map(({ id, status }) => `${id} ${status}`);
    expect(delivered.sort()).toEqual([
      'delivering succeeded',
      'saved succeeded',
      'sending succeeded',
    ]);
    expect(gateway.effects.map(({ key }) => key).sort()).toEqual(keys.sort());
    expect(gateway.requests).toHaveLength(4);
  });

  test('a process that has the id of a killed one needs no clean-up', async () => {
    const { gateway, member, expectOneCharge } = await setUp();
    // Both go by the id of a process that is alive, as every container's first process does.
    const { pid } = process;
    const first = await member({ pid });
    gateway.script({ lose: 'hang' });
    first.beginPaying(order);
    await gateway.received();
    await first.kill();

    const second = await member({ pid });
    expect(await second.resume()).toEqual([PAID]);
    expect(await second.list()).toEqual([]);
    expectOneCharge();
  });

  test('a sender that was frozen past its lease revives and overwrites nothing', async () => {
    const { gateway, members } = await setUp();
    const [sender, other] = await members(2);
    const late = latch();
    const answers = { paid: 401, unnamed: 503, declined: 503 };
    const orderOf = ({ text }) => JSON.parse(text).order;
    gateway.always((seen) => ({ before: late.opened, front: { status: answers[orderOf(seen)] } }));
    const paying = Promise.all([
      sender.pay({ id: 'paid' }),
      sender.pay({ json: { order: 'unnamed' } }),
      sender.pay({ id: 'declined' }),
    ]);
    await gateway.received(3);
    sender.freeze();

    gateway.always((seen) => ({ decline: orderOf(seen) === 'declined' }));
    const outcomes = await other.resume();
    expect(outcomes.map(({ status }) => status).sort()).toEqual([201, 201, 402]);
    // The declined id now names a new operation, which the late sender must leave alone.
    gateway.always({ redirect: '/login' });
    await other.pay({ id: 'declined' });
    const listed = await other.list();
    expect(listed).toMatchObject([{ id: 'declined', state: 'held' }]);

    late.open();
    sender.wake();
    expect((await paying).map(({ status }) => status)).toEqual([201, 201, 402]);
    expect(await other.list()).toEqual(listed);
    expect(await other.pay({ id: 'paid' })).toMatchObject({ status: 201 });
    expect(gateway.requests).toHaveLength(7);
    expect(gateway.effects).toHaveLength(2);
  });

  test('a group keeps its order when C is added while A and B resume and A fails once', async () => {
    const { gateway, member, members } = await setUp();
    const [first, [resuming, adding]] = await Promise.all([member(), members(2)]);
    const failing = latch();
    gateway.script({ redirect: '/login' }, { before: failing.opened, front: { status: 503 } });
    expect(await first.pay({ id: 'A', group: 'cart' })).toMatchObject({ code: 'held' });
    await first.enqueue({ id: 'B', group: 'cart' });
    await first.kill();

    const resumed = resuming.resume();
    await gateway.received(2);
    await adding.enqueue({ id: 'C', group: 'cart' });
    expect(await adding.pay({ id: 'elsewhere', group: 'other' })).toEqual(PAID);
    failing.open();
    await resumed;
    await expect.poll(adding.list).toEqual([]);
    const sent = gateway.requests.map(({ text }) => JSON.parse(text).order);
    expect(sent).toEqual(['A', 'A', 'elsewhere', 'A', 'B', 'C']);
  });
}
