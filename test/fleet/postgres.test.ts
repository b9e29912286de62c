import { afterAll, beforeAll } from 'vitest';
import { startPostgres } from '../support/postgres.js';
import { describeWithPostgres } from '../support/requirements.js';
import { fleetScenarios } from './scenarios.js';

describeWithPostgres('processes on Postgres', () => {
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.stop());

  fleetScenarios(async () => ({ kind: 'postgres', place: await postgres.createDatabase() }));
});
