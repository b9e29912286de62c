import { describe, test } from 'vitest';
import { storeSuite } from '../../src/testing/store-suite.js';

/** Runs the shared suite. `setUp` runs inside each test, and returns `{ open, tearDown? }`. */
export function describeStore(name, setUp) {
  describe(`${name} passes the store suite`, () => {
    for (const check of storeSuite(setUp)) test(check.name, check.run);
  });
}
