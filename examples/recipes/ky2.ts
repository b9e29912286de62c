// 'ky2' is an alias of ky 2, installed beside ky 1. In your app, import from 'ky'.
import ky, { type InitHook } from 'ky2';
import type { Client, OperationOptions } from 'surefetch';

export function createApi(client: Client) {
  const sendThroughClient: InitHook = (options) => {
    const { signal, context } = options;
    const operation = context?.operation as OperationOptions | undefined;
    options.fetch = (request, init) => client.fetch(request, { ...init, ...operation, signal });
    // ky would replace "unknown" with its own abort or timeout error, so it gets no part in either.
    options.signal = new AbortController().signal;
    options.timeout = false;
    options.totalTimeout = false;
    options.retry = 0;
  };
  return ky.create({ baseUrl: client.baseUrl, hooks: { init: [sendThroughClient] } });
}

export function payOrder(api: typeof ky, orderId: string) {
  const operation = { id: `order:${orderId}` };
  return api.post('payments', { json: { orderId }, context: { operation } }).json();
}
