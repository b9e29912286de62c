export const RETENTION_MS = 200_000;

/** A payment API that runs each key once, and forgets it when its retention is over. */
export function createServer(world) {
  const { timeline, random, history, schedule } = world;
  const keys = new Map();

  return function serve(request, process, respond) {
    const known = keys.get(request.key);
    // No client can tell a key's age by a clock that was wrong by a part of the retention.
    const isForgotten = timeline.now - known?.since > RETENTION_MS && !world.ageIsUnknowable;
    if (known && !isForgotten) {
      if (!known.answer) return respond({ status: 409, json: { error: 'request in progress' } });
      const headers = schedule.marksReplays ? { 'idempotent-replayed': 'true' } : {};
      return respond({ ...known.answer, headers });
    }

    const entry = { since: timeline.now, answer: undefined };
    keys.set(request.key, entry);
    const fault = world.fault('network', ['handler is slow', 'handler rolls back']);
    timeline.after(random.below(fault ? 6000 : 20), () => {
      if (fault === 'handler rolls back') {
        keys.delete(request.key);
        return respond({ status: 500, json: {} });
      }
      entry.answer = { status: request.declined ? 402 : 201, json: { call: request.call } };
      history.executed(request);
      world.step(process, 'the server has committed');
      respond(entry.answer);
    });
  };
}
