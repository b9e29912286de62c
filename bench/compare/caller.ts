/** The words that leave an outcome open, and so do not mislead. */
export const OPEN = ['unknown', 'waiting', 'queued', 'conflict'];

/** What a settled call tells the app, in the words of the table. */
function describe({ status, reason }) {
  if (status === 'fulfilled') return 'success';
  if (reason?.name === 'OutcomeUnknownError') return 'unknown';
  if (reason?.name === 'ConflictError') return 'conflict';
  if (reason?.queued) return 'queued';
  const httpStatus = reason?.status ?? reason?.statusCode ?? reason?.response?.status;
  return httpStatus >= 400 ? `${httpStatus}` : 'error';
}

export function skewClock(skewMs = 0) {
  const { now } = Date;
  if (skewMs) Date.now = () => now() + skewMs;
}

/** Runs in the app's process or page. Each command returns the words for what the app heard. */
export async function startCaller(open, config) {
  skewClock(config.skewMs);
  const app = await open(config);
  return {
    async pay(payment) {
      const key = config.keyPerOrder ? payment.order : crypto.randomUUID();
      return (await Promise.allSettled([app.pay(payment, key)])).map(describe);
    },
    resume: async () => ((await app.resume?.()) ?? []).map(describe),
  };
}
