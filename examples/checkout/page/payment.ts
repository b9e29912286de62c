import { createClient, isOutcomeUnknown, type UnresolvedOperation } from 'surefetch';
import type { Order } from '../model.js';
import { customer, headers, pause } from './session.js';
import type { Phase, View } from './view.js';

/** Pays for one order, and reports only what is known about it. */
export function startPayment(orderId: string, render: (view: View) => void) {
  const id = `order:${orderId}`;
  const url = `/api/orders/${orderId}`;

  let order: Order | undefined;
  /** The saved payment that has no answer yet, from this page, an earlier one or another tab. */
  let pending: UnresolvedOperation | undefined;
  /** Set while this page's first attempt is on its way. */
  let paying = false;
  /** A payment was under way since `order` was read, so `order` may be out of date. */
  let inDoubt = false;
  let trouble: Phase | undefined;
  /** Counts what has happened, so that a slow read of the order cannot overwrite later news. */
  let changes = 0;
  /** When the last answered payment was created. It stays listed for a moment after `onOutcome`. */
  let answered: number | undefined;

  function phase(): Phase {
    if (order?.state === 'paid') return 'paid';
    if (pending?.state === 'expired') return 'expired';
    if (paying) return 'paying';
    if (pending || inDoubt) return 'confirming';
    return trouble ?? (order ? order.state : 'loading');
  }

  function show() {
    const card = pending ? (pending.meta as string) : order?.card;
    render({ phase: phase(), orderId, card });
  }

  const client = createClient({
    scope: `customer:${customer}`,
    headers,
    // Every answer arrives here, whether this page asked for it or an earlier one did.
    async onOutcome({ operation, status, response }) {
      if (operation.id !== id) return;
      if (status === 'succeeded' || response.status === 402) learn(await response.json());
      else trouble = 'refused';
      answered = operation.createdAt;
      pending = undefined;
      paying = inDoubt = false;
      changes++;
      show();
    },
    onEvent(event) {
      if (event.id !== id || event.type !== 'retry') return;
      paying = false;
      inDoubt = true;
      show();
    },
  });

  function learn(latest: Order) {
    // Paid is final, and only a 402 names the declined card.
    if (order?.state !== 'paid') order = { ...latest, card: latest.card ?? order?.card ?? null };
  }

  /** Hears of what no response will tell this page: a webhook, another tab, another device. */
  async function readOrder() {
    const [before, wasIdle] = [changes, !pending && !paying];
    const response = await fetch(url, { headers });
    if (response.status === 404) return location.replace('?new');
    if (!response.ok) throw new Error(`The shop answered ${response.status}.`);
    const latest: Order = await response.json();
    const isCurrent = wasIdle && changes === before;
    if (isCurrent || latest.state === 'paid') learn(latest);
    if (isCurrent) inDoubt = false;
    if (trouble === 'unreachable') trouble = undefined;
  }

  async function watchOrder() {
    for (; order?.state !== 'paid'; await pause(1000)) {
      await readOrder().catch(() => {
        if (!order) trouble = 'unreachable';
      });
      show();
    }
  }

  client.subscribe((operations) => {
    pending = operations.find((o) => o.id === id && o.createdAt !== answered);
    if (pending) {
      inDoubt = true;
      trouble = undefined;
      // If another tab gets the answer, an earlier decline's card must not be blamed for it.
      if (order?.state === 'declined') order.card = null;
      changes++;
    }
    show();
  });
  client.start();
  // Saved payments come first: an unpaid order says nothing of one that is on its way.
  client.list().then(watchOrder, watchOrder);

  return {
    async pay(card: string) {
      paying = true;
      trouble = undefined;
      changes++;
      show();
      try {
        // One id per order: a second click, tab or visit joins this payment, whatever its card.
        const init = { json: { card: `tok_${card}` }, id, onConflict: 'join', meta: card } as const;
        const response = await client.fetch(`${url}/pay`, { method: 'POST', ...init });
        // A receipt answers at once, and only the tab that sent a payment gets `onOutcome`.
        if (response.ok || response.status === 402) learn(await response.json());
      } catch (error) {
        if (isOutcomeUnknown(error)) inDoubt = true;
        else trouble = 'unsent';
      }
      paying = false;
      show();
    },
    check: () => client.resume({ id }),
  };
}
