import { RETENTION_MS } from './model/server.js';

const names = (calls) => calls.map(({ name }) => name);

/** Each takes the end of a run, and returns what breaks it. */
export const INVARIANTS = {
  'at most one effect per intent': ({ effects }) =>
    effects
      .map(({ intent }) => intent)
      .filter((intent, index, intents) => intents.indexOf(intent) !== index),

  'one key and one body per operation': ({ calls }) =>
    names(
      calls.filter(({ requests }) =>
        requests.some(
          ({ key, body }) => !key || key !== requests[0].key || body !== requests[0].body,
        ),
      ),
    ),

  'saved before sent': ({ calls }) =>
    names(calls.filter(({ requests }) => requests.some(({ wasSaved }) => !wasSaved))),

  'a refusal has no effect': ({ effects }) =>
    names(effects.filter(({ news }) => news.has('refused'))),

  'not sent means not sent, ever': ({ calls }) =>
    names(
      calls.filter(
        ({ news, requests, savedAs }) => news.has('not sent') && (requests.length || savedAs),
      ),
    ),

  'a success has its effect': ({ calls, effects }) =>
    names(calls.filter((call) => call.news.has('succeeded') && !effects.includes(call))),

  "a call gets its own intent's answer": ({ calls }) =>
    names(calls.filter(({ intent, gotAnswerOf }) => gotAnswerOf && gotAnswerOf.intent !== intent)),

  'every operation ends delivered or listed': ({ calls, listed, hasOnOutcome }) =>
    names(
      calls.filter(({ name, savedAs, requests, news, isAnswered }) => {
        const isDelivered = hasOnOutcome ? news.has('delivered') : isAnswered;
        const isListed = listed.some(({ meta }) => meta === name);
        return (savedAs || requests.length) && !isDelivered && !isListed;
      }),
    ),

  // A `Retry-After` that was noted under a wrong clock may rightly last until the expiry.
  'once all is well, only expiry leaves work undone': ({ listed, clockHasJumped }) =>
    listed
      .filter(({ state }) => state !== 'expired' && !clockHasJumped)
      .filter(
        ({ group }) => !group || !listed.some((o) => o.group === group && o.state === 'expired'),
      )
      .map(({ meta }) => meta),

  'nothing is sent after expiry': ({ calls }) =>
    names(
      calls.filter(({ requests, created, lifeMs }) =>
        requests.some(
          ({ clock }) =>
            clock > created.until + lifeMs || clock < created.from - 0.05 * RETENTION_MS,
        ),
      ),
    ),

  'groups keep their order': ({ calls, executed }) =>
    names([
      ...calls.filter(({ requests }) => requests.some(({ overtook }) => overtook)),
      ...executed.filter(({ group, savedAs }, index) =>
        executed
          .slice(index)
          .some((later) => group && later.group === group && later.savedAs < savedAs),
      ),
    ]),

  'no call hangs': ({ hanging }) =>
    hanging.map(({ kind, process }) => `${kind} in ${process.name}`),
};
