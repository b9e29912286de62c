import { type Answer, ask, isSuccess } from './answer.js';
import { type Finding, fail, inconclusive, pass, skipped } from './finding.js';
import type { Target } from './target.js';

const SIMPLE_TYPE = /^(application\/x-www-form-urlencoded|multipart\/form-data|text\/plain)/i;

/** Headers that a browser adds by itself, or that a page may send with no preflight. */
const UNASKED =
  /^(sec-.*|accept(-language)?|content-language|cache-control|cookie|dnt|host|origin|pragma|priority|referer|user-agent)$/;

function askedHeaders({ headers, keyHeader }: Target): string[] {
  const names = [...headers]
    .filter(([name, value]) => !(name === 'content-type' && SIMPLE_TYPE.test(value)))
    .map(([name]) => name)
    .filter((name) => !UNASKED.test(name));
  return [...new Set([keyHeader.toLowerCase(), ...names])].sort();
}

/** Asks what a browser would, then looks at whether a page could read the `answers` it got. */
export async function checkCors(target: Target, answers: Answer[]): Promise<Finding> {
  const { url, method, headers, timeoutMs } = target;
  const origin = headers.get('origin');
  if (!origin) return skipped('If a page on another origin calls it, name that with --origin.');
  if (origin === url.origin) return skipped('The page is on the same origin.');

  const asked = askedHeaders(target);
  const question = {
    origin,
    'access-control-request-method': method,
    'access-control-request-headers': asked.join(','),
  };
  const preflight = await ask(url, { method: 'OPTIONS', headers: question }, timeoutMs);
  const { status, summary } = preflight;
  if (!status || status === 429 || (status >= 500 && status !== 501)) {
    return inconclusive(`The preflight got ${summary}. Run the check again.`);
  }
  if (!isSuccess(preflight)) return fail(`The preflight got ${status}, and must get a 2xx.`);

  // With cookies, `*` is no wildcard.
  const hasCookies = headers.has('cookie');
  const allows = (answer: Answer, what: string, value: string) => {
    const given = answer.headers.get(`access-control-allow-${what}`) ?? '';
    const list = what === 'origin' ? [given] : given.split(',').map((item) => item.trim());
    const covers = (item: string) => (what === 'headers' ? item.toLowerCase() : item) === value;
    return list.some(covers) || (list.includes('*') && !hasCookies && value !== 'authorization');
  };
  const admits = (answer: Answer) =>
    allows(answer, 'origin', origin) && (!hasCookies || allows(answer, 'credentials', 'true'));

  const thisOrigin = hasCookies ? 'this origin with cookies' : 'this origin';
  if (!admits(preflight)) return fail(`The preflight does not allow ${thisOrigin}.`);
  const missing = asked.filter((name) => !allows(preflight, 'headers', name));
  if (missing.length) return fail(`Add ${missing.join(', ')} to Access-Control-Allow-Headers.`);
  if (method !== 'POST' && !allows(preflight, 'methods', method)) {
    return fail(`Add ${method} to Access-Control-Allow-Methods.`);
  }
  return answers.filter(isSuccess).every(admits)
    ? pass('The preflight allows it, and the page can read the answers.')
    : fail(`The preflight allows it, but an answer or its replay does not allow ${thisOrigin}.`);
}
