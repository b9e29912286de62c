export interface Order {
  id: string;
  state: 'open' | 'declined' | 'paid';
  cents: number;
  /** The last four digits of the card that paid or, in a 402, of the one that was declined. */
  card: string | null;
  fulfilments: number;
}

/** A charge as the gateway reports it, in responses and in webhooks. */
export interface Charge {
  id: string;
  order: string;
  status: 'pending' | 'succeeded' | 'failed';
  cents: number;
  card: string;
}

export interface ChargeEvent {
  id: string;
  charge: Charge;
}

export const PRICE_CENTS = 4800;

/** Stand-ins for the tokens that a gateway's card field would mint. */
export const CARD_TOKEN = /^tok_\d{4}$/;

export const dollars = (cents: number) => `$${(cents / 100).toFixed(2)}`;
