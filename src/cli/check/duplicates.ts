import {
  type Answer,
  isBusy,
  isMarkedReplay,
  isRefusal,
  isSameResult,
  isSuccess,
  summarise,
} from './answer.js';
import { type Finding, fail, inconclusive, pass } from './finding.js';

/** The answers to one request, sent under two keys. */
export interface Duplicates {
  /** The first key's first answer, a success. */
  first: Answer;
  /** The first key again: straight away, and after all the rest, so that no clock can pass for a key. */
  repeats: [Answer, Answer];
  /** The second key, several times at once. */
  burst: Answer[];
  /** The second key, once the burst is over. */
  afterBurst: Answer;
}

const CANNOT_TELL =
  'A new key gets the same answer as a used one, so a replay cannot be told from a second run. Answer with the id of what was made, or mark replays with Idempotent-Replayed: true.';

/** Whether the server marks replays, and goes by the key when it does. */
function marksReplays({ first, repeats, burst }: Duplicates): boolean {
  const secondKeyIsNew = burst.some(
    (answer) =>
      (isSuccess(answer) || isRefusal(answer)) && !isBusy(answer) && !isMarkedReplay(answer),
  );
  return !isMarkedReplay(first) && isMarkedReplay(repeats[1]) && secondKeyIsNew;
}

/** Equal answers to one key show nothing, unless another key gets another answer. */
const keysGetOwnAnswers = ({ first, afterBurst }: Duplicates) =>
  isSuccess(afterBurst) ? !isSameResult(first, afterBurst) : isRefusal(afterBurst);

export function judgeReplay(seen: Duplicates): Finding {
  const { first, repeats, afterBurst } = seen;
  const [, last] = repeats;
  const different = repeats.filter((answer) => isSuccess(answer) && !isSameResult(first, answer));
  if (different.some((answer) => !isMarkedReplay(answer))) {
    return fail('The same key got a different answer: it ran again, or its answer is not kept.');
  }
  if (different.length) {
    return inconclusive('The repeat is marked as a replay, but differs from the first answer.');
  }
  if (isRefusal(last) && !last.headers.has('retry-after')) {
    return fail(`The repeat got ${last.status}, so a caller that lost the answer never learns it.`);
  }
  if (!isSuccess(last) || repeats.some((answer) => !isSuccess(answer) && !isBusy(answer))) {
    return inconclusive(`The repeats got ${summarise(repeats)}. Run the check again.`);
  }
  if (marksReplays(seen)) return pass('It got the first answer, marked as a replay.');
  if (keysGetOwnAnswers(seen)) return pass('It got the first answer, and a new key got another.');
  return inconclusive(
    isSuccess(afterBurst)
      ? CANNOT_TELL
      : `A new key got ${afterBurst.summary}, so there is nothing to compare with. Run the check again.`,
  );
}

export function judgeConcurrent(seen: Duplicates): Finding {
  const { burst, afterBurst } = seen;
  const got = `${burst.length} at once got ${summarise(burst)}`;
  const successes = [...burst, afterBurst].filter(isSuccess);
  const unmarked = successes.filter((answer) => !isMarkedReplay(answer));
  const agree = (answers: Answer[]) => answers.every((a) => isSameResult(a, answers[0] ?? a));

  if (!agree(unmarked)) return fail(`${got}, with different answers to one key.`);
  if (!burst.some(isSuccess)) {
    return inconclusive(`${got}. Check with a request that can succeed more than once.`);
  }
  // A duplicate that failed may have run first. One that a rate limit stopped has tested nothing.
  const tested = burst.filter(({ status }) => status !== 429);
  const isClear = tested.length > 1 && tested.every((a) => isSuccess(a) || isBusy(a));
  const replays = judgeReplay(seen).result === 'pass';
  // A server may leave the mark off a duplicate that waited for the first. Only an id would tell.
  if (replays && unmarked.length > 1 && !keysGetOwnAnswers(seen)) {
    return inconclusive(
      `${got}, and ${unmarked.length} lack a replay's mark, so each may have run.`,
    );
  }
  if (!isClear || !isSuccess(afterBurst) || !agree(successes)) {
    return inconclusive(`${got}, then ${afterBurst.summary}, which does not show how many ran.`);
  }
  return replays
    ? pass(`${got}: one result.`)
    : inconclusive(`${got}, but with no proof of replay their runs cannot be counted.`);
}
