import { expect, test } from 'vitest';
import { rejection } from '../testing/support.js';
import { mockProviders } from './support.js';

const setUp = mockProviders();

test('a new key is a quoted UUID, and the operation has it bare', async () => {
  const { api, pay } = setUp('ietf');
  api.always('lose-response');
  const { operation } = await rejection(pay());
  expect(operation.key).toMatch(/^[\da-f-]{36}$/);
  expect([api.keys, api.effects]).toEqual([[`"${operation.key}"`], 1]);
});

test.each([
  ['job-1', '"job-1"'],
  ['"job-1"', '"job-1"'],
  ['a"b\\c', '"a\\"b\\\\c"'],
  ['"a\\"b\\\\c"', '"a\\"b\\\\c"'],
])("the caller's key %s is sent as %s", async (given, sent) => {
  const { api, pay } = setUp('ietf');
  await pay({ headers: { 'idempotency-key': given } });
  expect(api.keys).toEqual([sent]);
});

test('a key that a structured string cannot hold is refused unsent', async () => {
  const { api, pay } = setUp('ietf');
  await expect(pay({ headers: { 'idempotency-key': 'café' } })).rejects.toThrow(/printable ASCII/);
  expect(api.requests).toEqual([]);
});
