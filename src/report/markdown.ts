import { printable } from './terminal.ts';

// Text from a repository or a cluster stays text: it makes no markup, link, mention or reference.

const ZERO_WIDTH = '&#8203;';

export function escapeHtml(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function oneLine(text: string): string {
  return printable(text).replace(/\s*[\n\u2028\u2029]\s*/g, ' ');
}

/** For a sentence or a table's cell. */
export function prose(text: string): string {
  return oneLine(text)
    .replace(/[\\`*_[\]<>|~$&!]/g, '\\$&')
    .replace(/[@#]|[!%](?=[\w"])|:(?=\/\/|\w+:)|\bwww(?=\.)|\bGH(?=-\d)/gi, `$&${ZERO_WIDTH}`);
}

/** For a name. Backticks cannot hold every character in a table's cell, and between tags Markdown still applies. */
export function code(text: string): string {
  return /^[\w ./:,=+@-]+$/.test(text) ? `\`${text}\`` : `<code>${prose(text)}</code>`;
}

/** The fence is longer than any run of backticks inside, so nothing can close it. */
export function fenced(language: string, lines: readonly string[]): string {
  // GitLab runs a line that begins with a slash as a command, and is not sure to see that it is fenced.
  const body = printable(lines.join('\n')).replace(/^\//gm, ' /');
  const longest = (body.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${body}\n${fence}`;
}

export function shorten(text: string, longest: number): string {
  return text.length <= longest ? text : `${text.slice(0, longest - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** GitHub takes 65,536 characters in a comment, and 65,535 bytes in a check's summary. */
const LONGEST_BODY = 64_000;

/** Levels of detail, each of which takes something more away from the one before. */
export function dwindling<T extends object>(first: T, steps: readonly Partial<T>[]): T[] {
  return steps.reduce((levels, step) => [...levels, { ...first, ...levels.at(-1), ...step }], [first]);
}

/** The first rendering that fits. Detail is dropped before rendering, since cut Markdown breaks. */
export function firstThatFits<T>(levels: readonly T[], render: (level: T) => string): string {
  let text = '';
  for (const level of levels) if (Buffer.byteLength((text = render(level))) <= LONGEST_BODY) break;
  return text;
}
