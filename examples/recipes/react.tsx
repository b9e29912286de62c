import { useEffect, useEffectEvent, useMemo, useState, useSyncExternalStore } from 'react';
import {
  type Client,
  createClient,
  type DefinitiveOutcome,
  isOutcomeUnknown,
  type UnresolvedOperation,
} from 'surefetch';

interface Handlers {
  /** Whose cookies a request would carry right now. */
  currentScope(): string | undefined;
  onOutcome(outcome: DefinitiveOutcome): unknown;
}

/** A running client for `scope`. There is none on the server, or before the first effect. */
export function useClient(scope: string, handlers: Handlers): Client | undefined {
  const [open, setOpen] = useState<{ scope: string; client: Client }>();
  const currentScope = useEffectEvent(handlers.currentScope);
  const onOutcome = useEffectEvent(handlers.onOutcome);

  // close() is for good, so each run of the effect makes its own client. Strict Mode runs it twice.
  useEffect(() => {
    const client = createClient({ scope, currentScope, onOutcome });
    client.start();
    setOpen({ scope, client });
    return () => void client.close();
  }, [scope]);

  return open?.scope === scope ? open.client : undefined;
}

/** The client's unresolved operations, or `undefined` until they are loaded. */
export function useOperations(client: Client | undefined) {
  const { subscribe, getSnapshot } = useMemo(() => {
    let snapshot: UnresolvedOperation[] | undefined;
    return {
      getSnapshot: () => snapshot,
      subscribe: (notify: () => void) =>
        client?.subscribe((operations) => {
          snapshot = operations;
          notify();
        }) ?? (() => {}),
    };
  }, [client]);
  return useSyncExternalStore(subscribe, getSnapshot, () => undefined);
}

interface Props {
  /** `owner` is `user:42`, or `guest:` and the cart's id. The server sets it once, for good. */
  order: { id: string; owner: string };
  /** Reads the session as it is now, since another tab may have changed it. */
  signedInAs(): string | undefined;
}

const MESSAGES = {
  ready: '',
  unknown: 'We are confirming your payment.',
  succeeded: 'Paid.',
  refused: 'The payment was declined.',
  unsent: 'The payment could not be started.',
  expired: 'We could not confirm your payment. Please contact us.',
};

/** Render it with `key={order.id}`. */
export function Checkout({ order, signedInAs }: Props) {
  const id = `order:${order.id}`;
  const [result, setResult] = useState<keyof typeof MESSAGES>('ready');
  const client = useClient(order.owner, {
    currentScope: () => (order.owner.startsWith('guest:') ? order.owner : signedInAs()),
    onOutcome: ({ operation, status }) => operation.id === id && setResult(status),
  });
  const operations = useOperations(client);
  const saved = operations?.find((operation) => operation.id === id);
  const isIdle = operations && !saved;

  // An earlier page or another tab may have paid. With nothing unresolved, this reads a receipt.
  useEffect(() => {
    if (isIdle)
      client?.resume({ id }).then(([paid]) => paid && setResult(paid.status), console.error);
  }, [client, id, isIdle]);

  if (!client || !operations) return <p role="status">Loading…</p>;

  const pay = async () => {
    setResult('unknown');
    try {
      const init = { method: 'POST', json: { orderId: order.id }, id };
      setResult((await client.fetch('/payments', init)).ok ? 'succeeded' : 'refused');
    } catch (error) {
      if (!isOutcomeUnknown(error)) setResult('unsent');
    }
  };
  const checkAgain = async () => {
    const [outcome] = await client.resume({ id });
    setResult(outcome?.status ?? 'ready');
  };

  // What is saved outranks what this page remembers: it may be from before a reload, or another tab.
  const status = saved ? (saved.state === 'expired' ? 'expired' : 'unknown') : result;
  return (
    <>
      <p role="status">{MESSAGES[status]}</p>
      {status === 'unknown' && (
        <button type="button" onClick={checkAgain}>
          Check again
        </button>
      )}
      {['ready', 'refused', 'unsent'].includes(status) && (
        <button type="button" onClick={pay}>
          Pay
        </button>
      )}
    </>
  );
}
