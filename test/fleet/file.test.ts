import { describe } from 'vitest';
import { tempDirectory } from '../support/temp.js';
import { fleetScenarios } from './scenarios.js';

describe('processes on the file store', () => {
  fleetScenarios(() => ({ kind: 'file', place: tempDirectory() }));
});
