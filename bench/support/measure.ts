export const ROUNDS = 5;

export const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

export async function milliseconds(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Calls `operation` `count` times, `inFlight` at once. */
export function repeat(operation, count, inFlight) {
  let started = 0;
  const worker = async () => {
    while (started < count) await operation(started++);
  };
  return Promise.all(Array.from({ length: inFlight }, worker));
}

export async function perSecond(operation, count, inFlight) {
  return (count * 1000) / (await milliseconds(() => repeat(operation, count, inFlight)));
}

/** Each contender's median. They take turns, after a warm-up round, so that drift hits all alike. */
export async function interleave(contenders, measure, rounds = ROUNDS) {
  const names = Object.keys(contenders);
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = -1; round < rounds; round++) {
    for (const name of names) {
      const sample = await measure(contenders[name]);
      if (round >= 0) samples[name].push(sample);
    }
  }
  return Object.fromEntries(names.map((name) => [name, median(samples[name])]));
}
