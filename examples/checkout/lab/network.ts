import express, { type Request, type Response } from 'express';
import type { Log, Result } from './log.js';
import type { Faults } from './state.js';

const FORWARDED = ['authorization', 'content-type', 'idempotency-key'];

/** The network between the page and the backend, which misbehaves as `faults` says. */
export function createNetwork(backendUrl: () => Promise<string>, faults: Faults, log: Log) {
  async function forward(req: Request) {
    const response = await fetch((await backendUrl()) + req.url, {
      method: req.method,
      headers: FORWARDED.map((name): [string, string] => [name, req.get(name) ?? '']),
      body: req.body,
    });
    const { status, headers } = response;
    return { status, headers, body: Buffer.from(await response.arrayBuffer()) };
  }

  async function relay(req: Request, res: Response, drop = false): Promise<Result> {
    const answer = await forward(req).catch(() => undefined);
    if (!answer) {
      res.sendStatus(502);
      return { status: 502, note: 'backend killed' };
    }
    const { status, headers, body } = answer;
    const note = drop ? 'response dropped' : res.destroyed ? 'page gone' : undefined;
    if (drop) res.destroy();
    else res.writeHead(status, { ...Object.fromEntries(headers), connection: 'close' }).end(body);
    return { status, replayed: headers.has('idempotent-replayed'), note };
  }

  async function relayPayment(req: Request, res: Response, earlier: Result[]): Promise<Result> {
    if (faults.offline) {
      res.destroy();
      return { note: 'offline' };
    }
    if (faults.unavailable && earlier.filter(({ status }) => status === 503).length < 2) {
      res.sendStatus(503);
      return { status: 503, note: 'unavailable' };
    }
    return relay(req, res, faults.drop && !earlier.some(({ note }) => note === 'response dropped'));
  }

  const faulty = express
    .Router()
    .post('/api/orders/:id/pay', express.raw({ type: '*/*' }), async (req, res) => {
      const [order, key] = [req.params.id, req.get('idempotency-key') ?? ''];
      const earlier = log.of(order).flatMap((entry) => (entry.key === key && entry.result) || []);
      const finish = log.begin({ order, hop: 'page', key });
      finish(await relayPayment(req, res, earlier));
    })
    .all('/api/*path', async (req, res) => {
      if (faults.offline) res.destroy();
      else await relay(req, res);
    });
  const reliable = express.Router().get('/api/*path', async (req, res) => {
    await relay(req, res);
  });
  return { faulty, reliable };
}
