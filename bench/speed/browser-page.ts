// Runs in the page, and posts its figures back.
import { createClient } from 'surefetch';
import { idbStore } from 'surefetch/idb';
import { startOfflineTransactions } from '../peers/offline-transactions.js';
import { interleave, milliseconds, perSecond, repeat } from '../support/measure.js';
import { instantApi, payment, unreachableApi } from '../support/payments.js';

const BACKLOG = 1000;

const plainRequest = (json, key = crypto.randomUUID()) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json', 'idempotency-key': key },
  body: JSON.stringify(json),
});
const post = async (json, key) => (await fetch('/transfers', plainRequest(json, key))).json();
const paying = (client) => async () => (await client.fetch('/transfers', payment())).json();

async function calls() {
  const offline = await startOfflineTransactions(post);
  const contenders = {
    'bare fetch': () => post(payment().json),
    'offline-transactions': () => offline.submit(payment().json),
    surefetch: paying(createClient({ scope: 'calls' })),
    'surefetch, with onOutcome': paying(createClient({ scope: 'outcomes', onOutcome() {} })),
  };
  return {
    one: await interleave(contenders, (pay) => perSecond(pay, 300, 1)),
    many: await interleave(contenders, (pay) => perSecond(pay, 1500, 64)),
  };
}

async function drains() {
  // The worker controls only a frame, so that it slows none of this page's own requests.
  const frame = Object.assign(document.createElement('iframe'), { src: '/workbox/' });
  await new Promise((resolve) =>
    document.body.appendChild(frame).addEventListener('load', resolve),
  );
  const workbox = await frame.contentWindow.workbox;
  const store = idbStore('drains');
  const contenders = {
    async Workbox() {
      const request = () => ({ url: '/transfers', ...plainRequest(payment().json) });
      await workbox.push(Array.from({ length: BACKLOG }, request));
      return workbox.replay;
    },
    async surefetch() {
      const offline = createClient({ scope: 'drain', store, fetch: unreachableApi });
      await repeat(() => offline.enqueue('/transfers', payment()), BACKLOG, 64);
      await offline.close();
      return async () => {
        const outcomes = await createClient({ scope: 'drain', store }).resume();
        const paid = outcomes.filter(({ status }) => status === 'succeeded').length;
        if (paid !== BACKLOG) throw new Error(`Only ${paid} were drained.`);
      };
    },
  };
  return interleave(
    contenders,
    async (fill) => (BACKLOG * 1000) / (await milliseconds(await fill())),
  );
}

async function backlogs() {
  const costs = [];
  for (const size of [10_000, 100_000]) {
    const options = { scope: 'backlog', store: idbStore(`backlog ${size}`) };
    const each = async (work) => ((await milliseconds(work)) * 1000) / size;
    const offline = createClient({ ...options, fetch: unreachableApi });
    const enqueue = await each(() =>
      repeat(() => offline.enqueue('/transfers', payment()), size, 64),
    );
    await offline.close();
    const { list, resume } = createClient({ ...options, fetch: instantApi });
    costs.push({ enqueue, list: await each(list), drain: await each(resume) });
  }
  return costs;
}

async function measure() {
  return { ...(await calls()), drains: await drains(), backlogs: await backlogs() };
}

const figures = await measure().catch((error) => ({ error: error.stack ?? `${error}` }));
await fetch('/figures', { method: 'PUT', body: JSON.stringify(figures) });
