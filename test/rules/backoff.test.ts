import { expect, onTestFinished, test, vi } from 'vitest';
import { backoffMs, retryAfterMs } from '../../src/core/rules/backoff.js';

const NOW = Date.UTC(2030, 0, 1, 12);
const waitFor = (headers) => retryAfterMs(new Headers(headers), NOW);

test.each([
  [1, 250],
  [2, 500],
  [6, 8000],
  [7, 10_000],
  [5000, 10_000],
])('after %i failures the wait is spread over the upper half of %i ms', (failures, ceiling) => {
  const random = vi.spyOn(Math, 'random');
  onTestFinished(() => random.mockRestore());
  const waits = [0, 1 - 2 ** -53].map((value) => {
    random.mockReturnValue(value);
    return backoffMs({ baseDelayMs: 250, maxDelayMs: 10_000 }, failures);
  });
  expect(waits.toSorted((a, b) => a - b)).toEqual([ceiling / 2, ceiling]);
});

test('a base of 0 never waits', () => {
  expect(backoffMs({ baseDelayMs: 0, maxDelayMs: 10_000 }, 5000)).toBe(0);
});

test.each([
  ['30', 30_000],
  ['1.5', 1500],
  ['30, 30', 30_000],
  ['Tue, 01 Jan 2030 12:00:30 GMT', 30_000],
  ['Tuesday, 01-Jan-30 12:00:30 GMT', 30_000],
  ['Tue Jan  1 12:00:30 2030', 30_000],
  ['Tue, 01 Jan 2030 11:00:00 GMT', 0],
  ['0', 0],
  ['-5', 0],
  ['', 0],
  ['soon', 0],
])('Retry-After: %s is %i ms, in any time zone', (value, ms) => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(waitFor({ 'retry-after': value })).toBe(ms);
});

test("a date counts from the server's clock, when the two differ", () => {
  const date = 'Tue, 01 Jan 2030 09:00:00 GMT';
  expect(waitFor({ date, 'retry-after': 'Tue, 01 Jan 2030 09:00:30 GMT' })).toBe(30_000);
});

test('an absurd wait stays a finite number, which a record can hold', () => {
  expect(waitFor({ 'retry-after': '9'.repeat(400) })).toSatisfy(Number.isSafeInteger);
});
