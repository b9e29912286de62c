import { createCollection, localOnlyCollectionOptions } from '@tanstack/db';
import { IndexedDBAdapter, startOfflineExecutor } from '@tanstack/offline-transactions';

const DAY_MS = 24 * 3_600_000;

/**
 * @tanstack/offline-transactions in a page, set up as its README does. `send(data, idempotencyKey)`
 * makes the request: it is retried when it throws, unless it throws a `NonRetriableError`.
 */
export async function startOfflineTransactions(send, database = 'payments') {
  const payments = createCollection(
    localOnlyCollectionOptions({ id: 'payments', getKey: ({ id }) => id }),
  );
  const executor = startOfflineExecutor({
    collections: { payments },
    storage: new IndexedDBAdapter(database),
    mutationFns: {
      pay: ({ transaction, idempotencyKey }) =>
        send(transaction.mutations[0].modified.data, idempotencyKey),
    },
    // By default it replays at any age, also once the server has forgotten the key.
    beforeRetry: (saved) => saved.filter(({ createdAt }) => Date.now() - createdAt < DAY_MS),
  });
  await executor.waitForInit();

  return {
    executor,
    /** Saves `data`, and resolves once `send` has. With no key, the library makes one. */
    async submit(data, idempotencyKey) {
      const transaction = executor.createOfflineTransaction({
        mutationFnName: 'pay',
        autoCommit: false,
        idempotencyKey,
      });
      transaction.mutate(() => payments.insert({ id: crypto.randomUUID(), data }));
      await transaction.commit();
    },
  };
}
