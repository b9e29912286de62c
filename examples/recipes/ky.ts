import { HTTPError } from 'ky';
import { type Client, isOutcomeUnknown } from 'surefetch';
import { createKy } from 'surefetch/ky';

export async function payOrder(client: Client, orderId: string, signal?: AbortSignal) {
  const api = createKy(client);
  try {
    await api.post('payments', { json: { orderId }, id: `order:${orderId}`, signal });
    return 'paid';
  } catch (error) {
    if (isOutcomeUnknown(error)) return 'processing';
    if (error instanceof HTTPError && error.response.status === 402) return 'declined';
    throw error;
  }
}
