export interface Result {
  status?: number;
  replayed?: boolean;
  /** What happened to the request on the way, such as `response dropped`. */
  note?: string | undefined;
}

/** One request: from the page to the backend, from the backend to the gateway, or a webhook. */
export interface Entry {
  order: string;
  hop: 'page' | 'gateway' | 'webhook';
  /** The idempotency key, or the status that a webhook announces. */
  key: string;
  at: number;
  /** Absent while the request is in flight. */
  result?: Result;
}

export class Log {
  readonly #entries = new Map<string, Entry[]>();

  /** Returns the function that records how the request ended. */
  begin(start: Omit<Entry, 'at'>): (result: Result) => void {
    const entry: Entry = { ...start, at: Date.now() };
    const entries = this.of(entry.order);
    entries.push(entry);
    this.#entries.set(entry.order, entries);
    return (result) => {
      entry.result = result;
    };
  }

  of(order: string): Entry[] {
    return this.#entries.get(order) ?? [];
  }
}
