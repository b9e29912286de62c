const FAULTS = [
  'request is lost',
  'request hangs',
  'request is delayed',
  'request is duplicated',
  'response is lost',
  'response is delayed',
  'response is cut',
  'proxy answers 502 after the commit',
  'proxy answers 503',
  'proxy answers 401',
  'proxy redirects',
];

/** Less than the client's margin on retention, less the greatest skew between two hosts. */
const MAX_DELAY_MS = 3900;

const PROXY_ANSWERS = {
  'proxy answers 503': { status: 503, headers: { 'retry-after': '1' } },
  'proxy answers 401': { status: 401 },
  'proxy redirects': { status: 302, headers: { location: '/login' } },
};

/** One process's `fetch`: the model server, behind a proxy and a bad network. */
export function linkNetwork(world, process) {
  const { timeline, random, history, serve } = world;
  const delay = (slow) => random.below(slow ? MAX_DELAY_MS : 30);

  function send(request, resolve, reject) {
    const fault = world.fault('network', FAULTS);
    world.trace?.(process, 'sends', request, fault);
    const toClient = (settle) =>
      timeline.after(
        delay(fault === 'response is delayed'),
        () => {
          world.step(process, 'has the response');
          settle();
        },
        process,
      );
    const fail = () => toClient(() => reject(new TypeError('fetch failed')));

    function respond({ status, headers, json = { call: request.call } }) {
      if (fault === 'response is lost') return fail();
      if (fault === 'proxy answers 502 after the commit') [status, headers] = [502, {}];
      toClient(() => {
        world.trace?.(process, 'receives', { call: request.call, status }, fault);
        if (fault === 'response is cut') return resolve(new Response(cutBody(), { status }));
        history.answered(request, status);
        resolve(new Response(JSON.stringify(json), { status, headers }));
      });
    }

    const arrive = (ms, onAnswer) =>
      timeline.after(ms, () => {
        world.step(process, 'the request has arrived');
        serve(request, process, onAnswer);
      });

    if (fault === 'request is lost') fail();
    else if (fault in PROXY_ANSWERS) {
      // A browser resends a dropped POST by itself, so the server may have had this one already.
      if (process.host.isBrowser && random.percent(50)) arrive(0, () => {});
      respond(PROXY_ANSWERS[fault]);
    } else if (fault !== 'request hangs') {
      arrive(delay(fault === 'request is delayed'), respond);
      if (fault === 'request is duplicated') arrive(delay(random.percent(50)), () => {});
    }
  }

  return (_url, { headers, body, signal }) =>
    new Promise((resolve, reject) => {
      if (process.dead) return;
      signal.throwIfAborted();
      signal.addEventListener('abort', () => reject(signal.reason));
      const sent = headers instanceof Headers ? headers : new Headers(headers);
      const request = {
        key: sent.get('idempotency-key'),
        call: sent.get('x-call'),
        declined: sent.has('x-declined'),
        body: Buffer.from(body).toString(),
      };
      history.sent(request, process);
      send(request, resolve, reject);
      world.step(process, 'has sent a request');
    });
}

const cutBody = () =>
  new ReadableStream({ pull: (stream) => stream.error(new TypeError('terminated')) });
