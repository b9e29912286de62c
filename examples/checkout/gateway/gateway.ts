import { randomBytes } from 'node:crypto';
import express from 'express';
import type { Log } from '../lab/log.js';
import type { Charge } from '../model.js';

interface GatewayOptions {
  apiKey: string;
  log: Log;
  declines(): boolean;
  /** Runs once the money has moved, and is awaited before the response leaves. */
  onCharge(charge: Charge): Promise<void>;
}

const ALWAYS_DECLINED = '0002';

/** A payment gateway that honours keys. Like a real one, it will charge one order any number of times. */
export function createGateway({ apiKey, log, declines, onCharge }: GatewayOptions) {
  const charges: Charge[] = [];
  const keys = new Map<string, { request: string; charge?: Charge }>();

  const app = express().post('/charges', express.json(), async (req, res) => {
    const key = req.get('idempotency-key');
    if (req.get('authorization') !== `Bearer ${apiKey}`) return void res.sendStatus(401);
    if (!key) return void res.status(400).json({ error: 'Send an Idempotency-Key.' });

    const { order, cents } = req.body;
    const finish = log.begin({ order, hop: 'gateway', key });
    const send = (status: number, body: unknown, replayed = false) => {
      finish({ status, replayed, note: res.destroyed ? 'caller gone' : undefined });
      if (replayed) res.set('idempotent-replayed', 'true');
      res.status(status).json(body);
    };
    const statusOf = (charge: Charge) => (charge.status === 'succeeded' ? 201 : 402);

    const request = JSON.stringify(req.body);
    const earlier = keys.get(key);
    if (earlier && earlier.request !== request) return send(422, { error: 'idempotency_mismatch' });
    if (earlier?.charge) return send(statusOf(earlier.charge), earlier.charge, true);
    if (earlier) return send(409, { error: 'idempotency_in_progress' });

    keys.set(key, { request });
    const card = req.body.card.slice(-4);
    const status = declines() || card === ALWAYS_DECLINED ? 'failed' : 'succeeded';
    const charge: Charge = {
      id: `ch_${randomBytes(4).toString('hex')}`,
      order,
      status,
      cents,
      card,
    };
    charges.push(charge);
    await onCharge(charge);
    keys.set(key, { request, charge });
    send(statusOf(charge), charge);
  });

  return { app, charges };
}
