import { describe, test } from 'vitest';
import { findChromium, NO_CHROMIUM } from './chromium.js';
import { findPostgres, NO_POSTGRES } from './postgres.js';

/** A `describe` that says how to get what it lacks: by a skip, or in CI by a failure. */
function needing(...requirements) {
  const advice = requirements.find(([find]) => !find())?.[1];
  return (name, suite) => {
    if (!advice) return describe(name, suite);
    if (process.env.CI) throw new Error(advice);
    console.warn(`Skipping "${name}". ${advice}`);
    test.skip(`${name}: ${advice}`);
  };
}

const browser = [findChromium, NO_CHROMIUM];
const database = [findPostgres, NO_POSTGRES];

export const describeWithChromium = needing(browser);
export const describeWithPostgres = needing(database);
export const describeWithChromiumAndPostgres = needing(browser, database);
