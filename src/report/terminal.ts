import { styleText } from 'node:util';

export type StateTone = 'good' | 'warn' | 'bad';
export type Tone = StateTone | 'dim' | 'bold' | 'plain';
/** Colours a piece of text, or leaves it plain. Either way it takes out control characters first. */
export type Paint = (tone: Tone, text: string) => string;

const STYLES = { good: 'green', bad: 'red', warn: 'yellow', dim: 'dim', bold: 'bold' } as const;

/** Text from a repository or a cluster must not move the cursor, or reorder what is around it. */
export function printable(text: string): string {
  // eslint-disable-next-line no-control-regex -- finding control characters is the point
  return text.replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, '\ufffd');
}

export function painter(colour: boolean): Paint {
  return (tone, text) =>
    colour && tone !== 'plain'
      ? styleText(STYLES[tone], printable(text), { validateStream: false })
      : printable(text);
}

export interface Row {
  readonly cells: readonly (string | readonly [Tone, string])[];
  /** Lines that go under the row. */
  readonly details?: readonly (readonly [Tone, string])[];
}

/** Aligned columns. A column that no row fills is left out. */
export function table(rows: readonly Row[], paint: Paint, indent = ''): string[] {
  const cellsOf = (row: Row): (readonly [Tone, string])[] =>
    row.cells.map((cell) => (typeof cell === 'string' ? ['plain', cell] : cell));
  const widths: number[] = [];
  for (const row of rows)
    cellsOf(row).forEach(([, text], column) => (widths[column] = Math.max(widths[column] ?? 0, text.length)));
  return rows.flatMap((row) => {
    const cells = cellsOf(row).flatMap(([tone, text], column) =>
      widths[column] ? [paint(tone, text) + ' '.repeat(widths[column] - text.length)] : [],
    );
    const details = (row.details ?? []).flatMap(([tone, text]) =>
      text.split('\n').map((line) => `${indent}    ${paint(tone, line)}`),
    );
    return [`${indent}${cells.join('  ').trimEnd()}`, ...details];
  });
}

export function shortCommit(commit: string | undefined): string {
  return commit?.slice(0, 7) ?? 'the working tree';
}
