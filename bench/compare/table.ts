import { OPEN } from './caller.js';

/** A double charge, a success with no charge, or a charge that the app takes for a failure or loses. */
function isWrong({ charges, heard, note }) {
  if (note || charges > 1) return true;
  if (!charges) return heard.includes('success');
  return !heard.includes('success') && !OPEN.includes(heard.at(-1));
}

export function formatCell(fault, seen) {
  if (!seen) return 'n/a';
  const { charges, requests, heard, note } = seen;
  const sent = fault.counts && `${requests} sent`;
  const text = [`${charges}× ${heard.join(' → ') || 'nothing'}`, sent, note]
    .filter(Boolean)
    .join(', ');
  return isWrong(seen) ? `**${text}**` : text;
}

export function markdownTable([head, ...rows]) {
  return [head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

export const LEGEND = `A cell is the number of charges on the server, then what the app heard, in order.
Bold: a double charge, a success with no charge, a charge whose app last heard an error or nothing,
or the fault that the cell names.`;
