const row = (who: string, attempt: string, key: string, text: string) =>
  console.log(`  ${who.padEnd(8)}${attempt.padEnd(9)}${key.padEnd(10)}${text}`);

export const shorten = (key: string | undefined) => key?.slice(0, 8) ?? 'none';

export function heading(title: string): void {
  console.log(`\n${title}\n`);
  row('who', 'attempt', 'key', 'what happened');
}

/** One line of the timeline. Every process writes to the same output, in the order of events. */
export function note(
  who: 'client' | 'server' | 'demo',
  text: string,
  about?: { attempt?: number; key: string | undefined },
): void {
  row(who, `${about?.attempt ?? ''}`, about ? shorten(about.key) : '', text);
}
