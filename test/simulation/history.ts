import { RETENTION_MS } from './model/server.js';

/**
 * What happened, as the app, the store and the server each saw it. An operation goes by the name
 * of the call that created it, which is its `meta` and a header of its request.
 */
export class History {
  #timeline;
  #saves = 0;
  calls = new Map();
  /** The calls whose requests the server ran, in order. */
  executions = [];
  /** Client methods that have not returned. */
  running = new Set();
  violations = [];
  /** How often each fault and each kind of news came up. */
  counts = {};

  constructor(timeline) {
    this.#timeline = timeline;
  }

  violate(invariant, detail) {
    this.violations.push({ invariant, detail });
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    return what;
  }

  began(kind, process) {
    const entry = { kind, process };
    this.running.add(entry);
    return () => this.running.delete(entry);
  }

  called({ id, group, expiresInMs = Infinity }, process) {
    const name = `call-${this.calls.size}`;
    const now = this.#clockOf(process.host);
    const call = {
      name,
      process,
      intent: id ?? name,
      group,
      lifeMs: Math.min(expiresInMs, 0.95 * RETENTION_MS),
      /** The creator's clock read between these when it made the record. */
      created: { from: now, until: now, highestOffset: process.host.clockOffsetMs },
      /** Its place among saves, once it is on disk. */
      savedAs: undefined,
      requests: [],
      isAnswered: false,
      news: new Set(),
    };
    this.calls.set(name, call);
    return call;
  }

  clockMoved(host) {
    for (const call of this.calls.values()) {
      if (call.process.host === host) this.#mayBeCreatedNow(call);
    }
  }

  offered(change) {
    const call = this.#callIn(change);
    if (call) this.#mayBeCreatedNow(call);
  }

  written(change) {
    const call = this.#callIn(change);
    if (call && change.flush) call.savedAs ??= ++this.#saves;
  }

  sent(request, process) {
    const call = this.calls.get(request.call);
    const unanswered = [...this.calls.values()].filter(
      ({ group, savedAs, isAnswered }) =>
        group && group === call.group && savedAs < call.savedAs && !isAnswered,
    );
    const clock = this.#clockOf(process.host);
    call.requests.push({ ...request, clock, wasSaved: !!call.savedAs, overtook: unanswered[0] });
  }

  executed(request) {
    this.executions.push(request);
    this.count(request.declined ? 'declined' : 'effect');
  }

  /** A whole response reached a client. Only these statuses can end an operation. */
  answered({ call }, status) {
    if ([201, 401, 402].includes(status)) this.calls.get(call).isAnswered = true;
  }

  returned(call, answered) {
    call.gotAnswerOf = this.calls.get(answered);
    if (answered !== call.name) this.count('joined');
  }

  told(name, news) {
    const call = this.calls.get(name);
    if (news === 'saved' && !call.savedAs)
      this.violate('saved before sent', `${name} is not on disk`);
    call.news.add(this.count(news));
  }

  #clockOf(host) {
    return this.#timeline.clock(host.clockOffsetMs);
  }

  #callIn({ row }) {
    return this.calls.get(/call-\d+/.exec(row?.head)?.[0]);
  }

  #mayBeCreatedNow({ created, process, savedAs }) {
    if (savedAs) return;
    const now = this.#clockOf(process.host);
    // The clock may have run on for a while before it was moved.
    created.highestOffset = Math.max(created.highestOffset, process.host.clockOffsetMs);
    created.from = Math.min(created.from, now);
    created.until = this.#timeline.clock(created.highestOffset);
  }
}
