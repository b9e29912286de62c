import { onTestFinished } from 'vitest';
import { startGateway } from './gateway.js';

/** A gateway that closes with the test. */
export async function openGateway(options) {
  const gateway = await startGateway(options);
  onTestFinished(() => gateway.close());
  return gateway;
}
