import Stripe from 'stripe';
import { type ClientOptions, createClient } from 'surefetch';
import { stripe as provider } from 'surefetch/providers';

/** The id of a POST with a key of your own. Stripe keeps each connected account's keys apart. */
function idOf({ method, headers: given }: RequestInit = {}) {
  const headers = new Headers(given);
  const key = headers.get('idempotency-key');
  if (method !== 'POST' || !key || key.startsWith('stripe-node-retry-')) return undefined;
  return `${headers.get('stripe-context') ?? headers.get('stripe-account') ?? 'own'}:${key}`;
}

export function connectStripe(secretKey: string, options: ClientOptions) {
  const client = createClient({
    baseUrl: 'https://api.stripe.com',
    provider,
    // For resumed operations, since the header that stripe-node sets is never stored.
    headers: { authorization: `Bearer ${secretKey}` },
    ...options,
  });
  const send: typeof fetch = (url, init) => client.fetch(url, { ...init, id: idOf(init) });
  const { hostname, port, protocol } = new URL('/', client.baseUrl);
  const stripe = new Stripe(secretKey, {
    httpClient: Stripe.createFetchHttpClient(send),
    maxNetworkRetries: 0,
    host: hostname,
    port: port || (protocol === 'http:' ? 80 : 443),
    protocol: protocol === 'http:' ? 'http' : 'https',
  });
  return { stripe, client };
}

export function refund(stripe: Stripe, job: { id: string; paymentIntent: string; amount: number }) {
  return stripe.refunds.create(
    { payment_intent: job.paymentIntent, amount: job.amount },
    { idempotencyKey: `refund:${job.id}` },
  );
}
