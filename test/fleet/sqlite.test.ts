import { describe } from 'vitest';
import { tempDirectory } from '../support/temp.js';
import { fleetScenarios } from './scenarios.js';

describe('processes on SQLite', () => {
  fleetScenarios(() => ({ kind: 'sqlite', place: tempDirectory() }));
});
