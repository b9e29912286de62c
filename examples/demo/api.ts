import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { note } from './timeline.js';

export interface Transfer {
  id: string;
  cents: number;
  key: string | undefined;
}

/** Runs in place of answering, once the transfer is committed. */
export type Fault = (response: ServerResponse) => void;

/** A payment API on loopback, with `POST /transfers`. Its first requests meet `faults`, one each. */
export async function startApi(honoursKeys: boolean, faults: Fault[]) {
  const ledger: Transfer[] = [];
  let attempt = 0;

  function commit(cents: number, key: string | undefined) {
    const earlier = honoursKeys && key && ledger.find((transfer) => transfer.key === key);
    const transfer = earlier || { id: `tr_${ledger.length + 1}`, cents, key };
    if (!earlier) ledger.push(transfer);
    const text = earlier
      ? `knows the key: replays ${transfer.id}, charges nothing`
      : `CHARGES ${dollars(cents)} as ${transfer.id}`;
    note('server', text, { attempt: ++attempt, key });
    return transfer;
  }

  const server = createServer(async (request, response) => {
    if (request.method !== 'POST' || request.url !== '/transfers') {
      return response.writeHead(404).end();
    }
    const { cents } = (await json(request)) as { cents: number };
    const transfer = commit(cents, request.headersDistinct['idempotency-key']?.[0]);
    const fault = faults.shift();
    if (fault) return fault(response);
    response.writeHead(201, { 'content-type': 'application/json' }).end(JSON.stringify(transfer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  server.unref();

  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, ledger };
}

export const dollars = (cents: number) => `$${(cents / 100).toFixed(2)}`;
