import type { Config } from '../options.js';
import { backoffMs } from '../rules/backoff.js';
import { elapsedMs } from '../util/time.js';

/** Bounds background work, and slows all of it together while every attempt fails. */
export function createThrottle(config: Config) {
  let active = 0;
  let failures = 0;
  let queue: Promise<unknown> = Promise.resolve();
  let onFreed: ((value?: unknown) => void) | undefined;

  async function takeSlot() {
    if (active >= config.concurrency) {
      await new Promise((resolve) => {
        onFreed = resolve;
      });
    }
    active++;
  }

  const throttle = {
    /** No background attempt starts before this. */
    pausedUntil: 0,
    /** When the server last answered. A backlog's deadline counts from here. */
    answeredAt: 0,

    enter() {
      queue = queue.then(takeSlot);
      return queue;
    },
    leave() {
      active--;
      onFreed?.();
    },
    reset() {
      failures = throttle.pausedUntil = 0;
    },
    noteAnswer() {
      throttle.reset();
      throttle.answeredAt = elapsedMs();
    },
    noteFailure() {
      const failedRounds = Math.floor(++failures / config.concurrency);
      if (failedRounds) throttle.pausedUntil = elapsedMs() + backoffMs(config, failedRounds);
    },
  };
  return throttle;
}
