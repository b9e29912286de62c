const format = (cell) =>
  typeof cell === 'number'
    ? cell.toLocaleString(
        'en',
        cell < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
      )
    : `${cell ?? ''}`;

/** Prints a Markdown table. */
export function printTable(title, header, rows) {
  const lines = [header, header.map(() => '---'), ...rows].map(
    (row) => `| ${row.map(format).join(' | ')} |`,
  );
  console.log(`\n### ${title}\n\n${lines.join('\n')}`);
}

/** Prints `[case, ratio, target]` rows, each with whether it is met. */
export function printTargets(title, rows) {
  printTable(
    title,
    ['case', 'measured', 'target', ''],
    rows.map(([name, ratio, target]) => [
      name,
      `${ratio.toFixed(2)}×`,
      `${target}×`,
      ratio >= target ? 'met' : 'missed',
    ]),
  );
}
