import { type Answer, isMarkedReplay, isRefusal, isSameResult, isSuccess } from './answer.js';
import { type Finding, fail, inconclusive, pass, skipped } from './finding.js';
import type { Target } from './target.js';

interface Trial {
  target: Target;
  first: Answer;
  /** Whether repeats are known to replay. */
  replays: boolean;
  sendWithUsedKey(body: string): Promise<Answer>;
  sendWithNewKey(body: string): Promise<Answer>;
}

const CHOOSE = 'Pass --changed-data with a valid body that differs, such as a smaller amount.';

function judgeAccepted(answer: Answer, { target, first, replays }: Trial): Finding {
  if (!isSameResult(first, answer) && !isMarkedReplay(answer)) {
    return fail(`A used key with a changed body got ${answer.status} and a new answer.`);
  }
  if (!replays) return inconclusive(`It got ${answer.status}, which may or may not be a replay.`);
  return target.changeIsChosen
    ? fail('It got the first answer, so the caller is told that a request ran which did not.')
    : inconclusive(
        `With one field added it got the first answer: bodies are not compared, or unknown fields are left out. ${CHOOSE}`,
      );
}

export async function checkChangedBody(trial: Trial): Promise<Finding> {
  const { body, changedBody } = trial.target;
  if (changedBody === undefined) {
    return body
      ? inconclusive(`No change to this kind of body is known to be harmless. ${CHOOSE}`)
      : skipped('The request has no body.');
  }
  const answer = await trial.sendWithUsedKey(changedBody);
  if (isSuccess(answer)) return judgeAccepted(answer, trial);
  if (!isRefusal(answer)) return inconclusive(`It got ${answer.summary}, which is no rejection.`);

  // The server may reject this body under any key, as one with a strict schema does.
  const control = await trial.sendWithNewKey(changedBody);
  const blamesKey = /idempoten/i.test(answer.text) && !/idempoten/i.test(control.text);
  const got = `It got ${answer.status} with the used key, and ${control.summary} with a new one`;
  return isSuccess(control) || (isRefusal(control) && blamesKey)
    ? pass(`${got}.`)
    : inconclusive(`${got}, so the key may not be the reason. ${CHOOSE}`);
}
