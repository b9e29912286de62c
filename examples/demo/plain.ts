import { note } from './timeline.js';

/** The usual retry loop. It cannot tell a lost request from a lost response. */
export async function payWithPlainFetch(baseUrl: string): Promise<void> {
  for (let attempt = 1; attempt <= 3; attempt++) {
    const about = { attempt, key: undefined };
    try {
      const body = JSON.stringify({ cents: 2500 });
      const response = await fetch(`${baseUrl}/transfers`, { method: 'POST', body });
      return note('client', `gets ${response.status}: paid`, about);
    } catch {
      note('client', 'gets no response, and retries', about);
    }
  }
}
