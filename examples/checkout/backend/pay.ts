import type { Request as ExpressRequest } from 'express';
import { type Client, isOutcomeUnknown } from 'surefetch';
import { type Database, idempotent } from 'surefetch/server';
import { CARD_TOKEN, type Charge, type Order } from '../model.js';
import { applyCharge, findOrder, lockOrder } from './orders.js';
import { customerOf } from './session.js';

const refuse = (status: number, error: string) => Response.json({ error }, { status });

export function createPay(db: Database, gateway: Client) {
  /** The gateway's answer, or nothing while that is unknown. */
  async function charge(order: Order, card: string, downstreamKey: string) {
    try {
      const response = await gateway.fetch('/charges', {
        method: 'POST',
        json: { order: order.id, cents: order.cents, card },
        // A retry of this request reaches the gateway with the same key, even on another host.
        headers: { 'idempotency-key': downstreamKey },
        // A crash rolls the transaction back, but not the charge. This saved id outlives it, so a
        // request with a different key, from a second device say, takes that charge's outcome.
        id: `order:${order.id}`,
        onConflict: 'join',
      });
      if (response.ok || response.status === 402) return (await response.json()) as Charge;
      throw new Error(`The gateway answered ${response.status}.`);
    } catch (error) {
      if (isOutcomeUnknown(error)) return undefined;
      throw error;
    }
  }

  return idempotent(
    { db, scope: (_, req: ExpressRequest<{ id: string }>) => customerOf(req) },
    async (request, { tx, scope: customer, downstreamKey, extra: { params } }) => {
      const card = (await request.json().catch(() => null))?.card;
      if (typeof card !== 'string' || !CARD_TOKEN.test(card)) return refuse(400, 'Choose a card.');

      await lockOrder(tx, params.id);
      const order = await findOrder(tx, params.id, customer);
      if (!order) return refuse(404, 'There is no such order.');
      // A webhook may have come first. That is a success: the customer has paid.
      if (order.state === 'paid') return Response.json(order);

      const result = await charge(order, card, downstreamKey);
      // A 5xx frees the key and makes the page ask again. A 4xx would tell it that nothing happened.
      if (!result) return refuse(503, 'The gateway has not answered yet.');
      await applyCharge(tx, result);
      return Response.json(
        { ...(await findOrder(tx, order.id, customer)), card: result.card },
        { status: result.status === 'succeeded' ? 200 : 402 },
      );
    },
  );
}
