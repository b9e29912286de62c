import { expect, test } from 'vitest';
import { judge } from '../../src/core/rules/verdict.js';

const FIRST = { repeat: false, attended: true, callersKey: false };

const verdict = (status, circumstances = {}, body = 'no', headers = {}) =>
  judge(
    { status, headers: new Headers(headers), body: Buffer.from(body) },
    { ...FIRST, ...circumstances },
  );

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const TRANSIENT = [408, 423, 425, 429];

test.each([
  [{}, TRANSIENT, []],
  [{ callersKey: true }, TRANSIENT, []],
  [{ attended: false }, TRANSIENT, [401, 407, 419]],
  [{ repeat: true }, [...TRANSIENT, 409], [401, 403, 404, 405, 407, 410, 419]],
])('every status, with %o', (circumstances, retried, held) => {
  const found = { succeeded: [], hold: [], retry: [], refused: [] };
  for (const status of range(200, 600)) found[verdict(status, circumstances)].push(status);
  expect(found).toMatchObject({
    succeeded: range(200, 300),
    hold: [...range(300, 400), ...held],
    retry: [...retried.toSorted(), ...range(500, 600)],
  });
});

test.each([
  'Idempotent-Replayed',
  'Idempotency-Replayed',
  'Idempotent-Replay',
  'X-Idempotent-Replayed',
  'X-Idempotency-Replay',
  'Idempotency-Key-Replayed',
])('%s marks a replay', (name) => {
  const on = (value) => (status) => verdict(status, { repeat: true }, '', { [name]: value });
  const statuses = [201, 302, 401, 409, 429, 503];
  const replayed = ['succeeded', 'hold', 'refused', 'refused', 'refused', 'hold'];
  for (const value of ['true', 'True']) expect(statuses.map(on(value))).toEqual(replayed);
  expect(statuses.map(on('false'))).toEqual([
    'succeeded',
    'hold',
    'hold',
    'retry',
    'retry',
    'retry',
  ]);
});

test.each([
  ['', 'retry'],
  [' \r\n', 'retry'],
  ['{"type":"idempotency_error"}', 'retry'],
  ['IdempotentRequestError', 'retry'],
  ['Request In Progress', 'retry'],
  ['{"code":"request_in_progress"}', 'retry'],
  ['The first request is still being processed', 'retry'],
  ['A request is outstanding for this key', 'retry'],
  ['{"error":"slot taken"}', 'refused'],
  ['{"error":"version conflict"}', 'refused'],
  [[0xff, 0xfe, 0], 'refused'],
])('a first 409 that says %j is %s', (body, expected) => {
  expect(verdict(409, {}, body)).toBe(expected);
});

test.each([400, 410, 412, 422])(
  'a %i about the key holds only if it may have been used',
  (status) => {
    const body = '{"code":"IDEMPOTENCY_KEY_REUSED"}';
    const cases = [{}, { attended: false }, { repeat: true }, { callersKey: true }];
    const verdicts = cases.map((circumstances) => verdict(status, circumstances, body));
    expect(verdicts).toEqual(['refused', 'refused', 'hold', 'hold']);
  },
);
