import { ensure } from '../errors.js';
import type { Config } from '../options.js';
import { type Circumstances, judge } from '../rules/verdict.js';
import type { Verdict } from '../types.js';
import { type Bytes, readBody } from './body.js';
import { adoptable, type ResponseHead, toResponse } from './response.js';

export interface Exchange {
  verdict: Verdict;
  headers?: Headers;
  head?: ResponseHead;
  body?: Bytes | undefined;
  /** Makes a readable copy of the response. */
  copy?: () => Response;
  cause?: unknown;
}

/** One request, its whole response, and the verdict on it. Rejects if no whole response came. */
export async function exchange(
  config: Config,
  url: string,
  init: RequestInit,
  circumstances: Circumstances & { attempt: number },
): Promise<Exchange> {
  const { fetch } = config;
  // A redirect would turn the POST into a GET, or carry credentials elsewhere.
  const response = await fetch(url, { ...init, redirect: 'manual' });
  const { status, statusText, headers } = response;
  // A browser hides a redirect behind status 0. Some runtimes follow it all the same.
  if (status < 200 || response.redirected)
    return { verdict: 'hold', copy: () => adoptable(response) };

  const body = await readBody(response, config.maxResponseBytes);
  const head: ResponseHead = { status, statusText, headers: [...headers] };
  const copy = () => toResponse(url, head, body);
  const answer = { headers, head, body, copy };
  if (!body) {
    return {
      ...answer,
      verdict: 'hold',
      cause: new Error('The response is over maxResponseBytes.'),
    };
  }

  const { attempt, repeat } = circumstances;
  try {
    const verdict =
      (await config.classify?.(copy(), { attempt, repeat })) ??
      (await config.provider?.classify?.(copy(), { attempt, repeat })) ??
      judge({ status, headers, body }, circumstances);
    ensure(
      /^(succeeded|refused|retry|hold|expire)$/.test(verdict),
      'classify must return a verdict',
    );
    return { ...answer, verdict };
  } catch (cause) {
    return { ...answer, verdict: 'retry', cause };
  }
}
