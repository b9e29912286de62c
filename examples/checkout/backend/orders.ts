import { randomBytes } from 'node:crypto';
import type { Queryable } from 'surefetch/server';
import { type Charge, type Order, PRICE_CENTS } from '../model.js';

/** The only moves there are. A late or repeated report of a charge finds none, and does nothing. */
const NEXT: Record<Order['state'], Partial<Record<Charge['status'], Order['state']>>> = {
  open: { succeeded: 'paid', failed: 'declined' },
  declined: { succeeded: 'paid' },
  paid: {},
};

export async function createTables(db: Queryable): Promise<void> {
  await db.query(`create table if not exists checkout_orders (
    id text primary key,
    customer text not null,
    state text not null default 'open',
    cents integer not null,
    card text
  )`);
  await db.query(`create table if not exists checkout_fulfilments (
    order_id text not null unique references checkout_orders,
    charge_id text not null
  )`);
}

export async function createOrder(db: Queryable, customer: string): Promise<string> {
  const id = randomBytes(6).toString('hex');
  const insert = 'insert into checkout_orders (id, customer, cents) values ($1, $2, $3)';
  await db.query(insert, [id, customer, PRICE_CENTS]);
  return id;
}

export async function findOrder(db: Queryable, id: string, customer: string) {
  const { rows } = await db.query<Order>(
    `select id, state, cents, card,
       (select count(*)::integer from checkout_fulfilments where order_id = id) as fulfilments
     from checkout_orders where id = $1 and customer = $2`,
    [id, customer],
  );
  return rows[0];
}

/** Waits for all other work on the order, and keeps it out until `tx` ends. */
export async function lockOrder(tx: Queryable, id: string): Promise<Order['state'] | undefined> {
  const select = 'select state from checkout_orders where id = $1 for update';
  return (await tx.query<Order>(select, [id])).rows[0]?.state;
}

/** The checkout and the webhook both end here, so whichever comes second changes nothing. */
export async function applyCharge(tx: Queryable, charge: Charge): Promise<void> {
  const state = await lockOrder(tx, charge.order);
  const next = state && NEXT[state][charge.status];
  if (!next) return;
  const update = 'update checkout_orders set state = $2, card = $3 where id = $1';
  await tx.query(update, [charge.order, next, next === 'paid' ? charge.card : null]);
  if (next === 'paid') {
    await tx.query('insert into checkout_fulfilments values ($1, $2)', [charge.order, charge.id]);
  }
}
