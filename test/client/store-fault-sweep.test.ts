import { notWritten } from 'surefetch';
import { describe, expect, test } from 'vitest';
import { jumpClock, pay, setup } from './support/setup.js';

const FAULTS = {
  refuses: () => Promise.reject(notWritten(new Error('refused'))),
  'fails before committing': () => Promise.reject(new Error('failed')),
  'fails after committing': (real) => real().then(() => Promise.reject(new Error('failed'))),
};

const SCRIPTS = {
  'a lost success': [{ lose: 'drop' }],
  'a lost decline': [{ decline: true, lose: 'drop' }],
  'a refusal that the server does not remember': [{ front: { status: 400 } }],
};

describe.each(Object.keys(FAULTS))('a store that %s at any one step', (fault) => {
  test.each(Object.keys(SCRIPTS))('never makes the client lie about %s', async (script) => {
    for (let step = 1; ; step++) {
      const delivered = new Set();
      const onOutcome = ({ status }) => delivered.add(status);
      const { gateway, client, open, store } = await setup({ onOutcome, onError() {} });
      let steps = 0;
      store.faults.all = (real) => (++steps === step ? FAULTS[fault](real) : real());
      gateway.script(...SCRIPTS[script]);
      const result = await pay(client, { id: 'order' }).catch((error) => error);
      await client.close();
      if (steps < step) return expect(step).toBeGreaterThan(3);

      store.heal();
      jumpClock(5000);
      const restarted = open();
      await restarted.resume();
      const told = result instanceof Response ? (result.ok ? 'succeeded' : 'refused') : result.name;
      const truth = gateway.requests.length ? [gateway.effects[0] ? 'succeeded' : 'refused'] : [];
      const at = `step ${step}`;
      expect([truth[0] ?? 'NotSentError', 'OutcomeUnknownError'], at).toContain(told);
      expect([...delivered], at).toEqual(truth);
      expect([gateway.keys().length, await restarted.list()], at).toEqual([truth.length, []]);
    }
  });
});
