import axios, { type AxiosInstance } from 'axios';
import { type Client, findOutcomeUnknown } from 'surefetch';

export function createApi(client: Client) {
  const send = axios.getAdapter('fetch', { env: { fetch: client.fetch } });
  return axios.create({
    baseURL: client.baseUrl ?? '',
    async adapter(config) {
      try {
        return await send(config);
      } catch (error) {
        // Wrapped anew, so that no interceptor takes the last 401 or 503 for the outcome.
        const unknown = findOutcomeUnknown(error);
        throw unknown ? new Error(unknown.message, { cause: unknown }) : error;
      } finally {
        // After a late abort, axios would report a payment that went through as cancelled.
        delete config.signal;
        delete config.cancelToken;
      }
    },
  });
}

export function payOrder(api: AxiosInstance, orderId: string) {
  return api.post('/payments', { orderId }, { fetchOptions: { id: `order:${orderId}` } });
}
