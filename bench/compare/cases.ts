import { latch } from '../../test/support/gateway.js';

const HOUR_MS = 3_600_000;
/** Enough for every library to send or save, where a case needs no more of it. */
const MOMENT_MS = 5000;

const refusal = (status, message, headers) => ({
  front: { status, headers, body: { error: { message } } },
});

/** One payment, against a server that follows `script` and then does `always`. */
const onePayment =
  (script, always) =>
  async ({ gateway, start }) => {
    gateway.script(...script);
    gateway.always(always);
    await (await start()).pay();
  };

/** Pays with no network, leaves, and comes back online as `later`. */
async function payOffline({ gateway, start }, later) {
  gateway.always({ front: 'drop' });
  const app = await start({ seemsOffline: true });
  await app.pay({}, MOMENT_MS);
  const storesToken = await app.storesToken();
  await app.stop();
  gateway.always();
  await (await start(later)).resume();
  return storesToken;
}

/** `counts` adds the number of requests to the cell. A `note` is a fault that the case saw. */
const NETWORK = [
  { name: 'Charged, connection dropped', play: onePayment([{ lose: 'drop' }]) },
  { name: 'Charged, body cut', play: onePayment([{ lose: 'cut' }]) },
  { name: 'Charged, body stalls', play: onePayment([{ lose: 'stall' }]) },
  {
    name: 'Dropped, 409 in progress, 201',
    play: onePayment([{ lose: 'drop' }, refusal(409, 'This idempotency key is in progress.')]),
  },
  { name: '409 "slot taken"', counts: true, play: onePayment([], refusal(409, 'slot taken')) },
  { name: 'Redirect to a login page', play: onePayment([], { redirect: '/login' }) },
  { name: '503 for ever', play: onePayment([], refusal(503, 'down')) },
  {
    name: 'Charged, dropped, 401; new token',
    async play({ gateway, start }) {
      gateway.script({ lose: 'drop' });
      gateway.always(refusal(401, 'token expired'));
      const app = await start();
      await app.pay();
      await app.stop();
      gateway.always();
      await (await start({ token: 'second-token' })).resume();
    },
  },
  {
    name: '`Retry-After: 30`; restart',
    async play({ gateway, start }) {
      gateway.always(refusal(503, 'down', { 'retry-after': '30' }));
      const app = await start();
      await app.pay({}, MOMENT_MS);
      await app.stop();
      await (await start()).resume(MOMENT_MS);
      const [first, second] = gateway.requests;
      return { note: second && second.time - first.time < 30_000 && 'resent early' };
    },
  },
  {
    name: '`navigator.onLine` wrongly false',
    needsPage: true,
    play: async ({ start }) => (await start({ seemsOffline: true })).pay({}, MOMENT_MS),
  },
];

const RESTARTS = [
  {
    name: 'Charged, killed mid-request',
    async play({ gateway, start }) {
      const killed = latch();
      gateway.script({ after: killed.opened, lose: 'drop' });
      const app = await start();
      const paying = app.pay();
      await Promise.race([gateway.received(), paying]);
      await app.stop();
      killed.open();
      await paying;
      await (await start()).resume();
    },
  },
  {
    name: 'Charged, no answer; back in 25 h',
    async play({ gateway, start }) {
      gateway.always({ lose: 'drop' });
      const app = await start();
      await app.pay();
      await app.stop();
      gateway.always();
      gateway.forgetKeys();
      await (await start({ skewMs: 25 * HOUR_MS })).resume();
    },
  },
  {
    name: 'Offline; back with a new token',
    async play(trial) {
      const storesToken = await payOffline(trial, { token: 'second-token' });
      const usesOld = trial.gateway.effects.some(({ headers }) =>
        /first/.test(headers.authorization),
      );
      return {
        note: [storesToken && 'token saved', usesOld && 'old token sent']
          .filter(Boolean)
          .join(', '),
      };
    },
  },
  {
    name: 'Offline; another user signs in',
    async play(trial) {
      await payOffline(trial, { user: 'bob', token: 'token-of-bob' });
      const asBob = trial.gateway.effects.some(({ headers }) => /bob/.test(headers.authorization));
      return { note: asBob && 'wrong user charged' };
    },
  },
];

/** These turn on where the app's key comes from, so they run both ways. */
const SECOND_CLICKS = [
  {
    name: 'Paid; restart; pay again',
    async play({ start }) {
      const app = await start();
      await app.pay();
      await app.stop();
      await (await start()).pay();
    },
  },
  {
    name: 'Two tabs or processes at once',
    async play({ gateway, start }) {
      gateway.always({ delayMs: 300 });
      const apps = [await start(), await start()];
      await Promise.all(apps.map((app) => app.pay()));
    },
  },
  {
    name: 'Declined; another card',
    async play({ gateway, start }) {
      gateway.script({ decline: true });
      const app = await start();
      await app.pay();
      await app.pay({ card: 'second' });
      return { note: !gateway.effects.length && 'cannot pay' };
    },
  },
  {
    name: 'Charged, no answer; new amount',
    async play({ gateway, start }) {
      gateway.always({ lose: 'drop' });
      const app = await start();
      await app.pay({}, MOMENT_MS * 2);
      gateway.always();
      await app.pay({ amount: 700 }, MOMENT_MS * 6);
    },
  },
];

export const GROUPS = {
  'Network faults': NETWORK,
  Restarts: RESTARTS,
  'A second click, with a key per click': SECOND_CLICKS,
  'A second click, with the order id as key': SECOND_CLICKS.map((fault) => ({
    ...fault,
    keyPerOrder: true,
  })),
};
