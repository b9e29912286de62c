import { createClient, isOutcomeUnknown } from 'surefetch';
import { createClient as createBrowserClient } from '../../../src/browser.js';
import { linkNetwork } from './network.js';
import { RETENTION_MS } from './server.js';
import { linkStore } from './store-link.js';

const HANDLER_FAULTS = ['onOutcome throws', 'onOutcome is slow', 'onOutcome tries another card'];
const ABORTED = new Error('The user gave up.');

/** The program in one process: a real client, and a report to the history of all it is told. */
export class App {
  #world;
  #process;
  #stop;

  constructor(world, process) {
    this.#world = world;
    this.#process = process;
    const { timeoutMs, retry, concurrency, hasOnOutcome } = world.schedule;
    const links = { store: linkStore(world, process), fetch: linkNetwork(world, process) };
    this.client = (process.host.isBrowser ? createBrowserClient : createClient)({
      baseUrl: 'https://api.example',
      scope: 'user:1',
      retentionMs: RETENTION_MS,
      timeoutMs,
      retry,
      concurrency,
      onOutcome: hasOnOutcome ? (outcome) => this.#onOutcome(outcome) : undefined,
      onError: (error) => world.trace?.(process, 'onError', `${error}`),
      ...links,
      ...world.bug?.(links),
    });
  }

  act(action) {
    const { kind, id } = action;
    const { client } = this;
    this.#world.trace?.(this.#process, 'does', action);
    if (kind === 'start') this.#stop ??= client.start();
    else if (kind === 'stop') this.#stop = void this.#stop?.();
    else if (kind === 'fetch' || kind === 'enqueue') return this.#watch(kind, this.#pay(action));
    else if (kind === 'resume') return this.#watch(kind, this.#resume(id, action));
    else return this.#watch(kind, client[kind]());
  }

  /** Only the store's faults, a closed client and the user's own abort may fail a call. */
  #watch(kind, work) {
    const { history } = this.#world;
    const ended = history.began(kind, this.#process);
    return work
      .catch((error) => {
        const isExpected =
          error === ABORTED ||
          /^(NotSent|OutcomeUnknown|Timeout)Error$/.test(error?.name) ||
          /^Simulated/.test(error?.message);
        if (!isExpected) history.violate('calls end cleanly', `${kind}: ${error?.stack}`);
      })
      .finally(ended);
  }

  #signal({ abortAfterMs }) {
    if (abortAfterMs === undefined) return undefined;
    const controller = new AbortController();
    this.#world.timeline.after(abortAfterMs, () => controller.abort(ABORTED), this.#process);
    return controller.signal;
  }

  #tell(call, news) {
    if (this.#process.dead) return;
    this.#world.trace?.(this.#process, `is told of ${call}:`, news);
    this.#world.history.told(call, news);
    this.#world.step(this.#process, 'has told the app');
  }

  async #pay(action) {
    const { kind, id, group, expiresInMs, onConflict, declined, amount = 1 } = action;
    const call = this.#world.history.called(action, this.#process);
    try {
      const result = await this.client[kind]('/transfers', {
        method: 'POST',
        // An operation keeps the `meta` and headers of the call that created it.
        meta: call.name,
        headers: { 'x-call': call.name, ...(declined && { 'x-declined': '1' }) },
        json: { intent: call.intent, amount },
        signal: this.#signal(action),
        ...{ id, group, expiresInMs, onConflict },
      });
      if (kind === 'enqueue') return this.#tell(result.meta, 'saved');
      const { call: answered } = await result.json();
      this.#world.history.returned(call, answered);
      this.#tell(answered, result.ok ? 'succeeded' : 'refused');
    } catch (error) {
      if (isOutcomeUnknown(error)) this.#tell(call.name, `unknown: ${error.code}`);
      else if (error === ABORTED || /^(NotSent|Conflict)Error$/.test(error?.name)) {
        this.#tell(call.name, 'not sent');
      } else this.#world.history.violate('calls end cleanly', `${kind}: ${error?.stack}`);
    }
  }

  async #resume(id, action) {
    const outcomes = await this.client.resume({ id, signal: this.#signal(action) });
    for (const { operation, status, error } of outcomes) {
      this.#tell(operation.meta, error ? `unknown: ${error.code}` : status);
    }
  }

  async #onOutcome({ operation, status }) {
    const world = this.#world;
    const { meta, id, group } = operation;
    this.#tell(meta, status);
    const fault = world.fault('handler', HANDLER_FAULTS);
    const ms = world.random.below(fault === 'onOutcome is slow' ? 9000 : 3);
    await new Promise((resolve) => world.timeline.after(ms, resolve, this.#process));
    if (fault === 'onOutcome throws') throw new Error(fault);
    if (fault === 'onOutcome tries another card' && status === 'refused' && /^order/.test(id)) {
      await this.act({ kind: 'fetch', id, group });
    }
    this.#tell(meta, 'delivered');
  }
}
