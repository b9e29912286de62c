import { Agent } from 'node:http';
import Stripe from 'stripe';
import { httpError, RETRIES, TIMEOUT_MS } from './shared.js';

/** With no name resolved, a mistake in the options cannot reach Stripe. */
const lookup = (_name, _options, done) =>
  done(new Error('Only the loopback server may be called.'));

export function open({ url, token }) {
  const stripe = new Stripe(token, {
    protocol: 'http',
    host: '127.0.0.1',
    port: new URL(url).port,
    httpAgent: new Agent({ keepAlive: true, lookup }),
    maxNetworkRetries: RETRIES,
    timeout: TIMEOUT_MS,
    telemetry: false,
  });
  return {
    async pay(payment, idempotencyKey) {
      const { lastResponse } = await stripe.paymentIntents.create(payment, { idempotencyKey });
      // It knows an error by the shape of Stripe's own, which this server's do not all have.
      if (lastResponse.statusCode >= 300) throw httpError(lastResponse.statusCode);
    },
  };
}
