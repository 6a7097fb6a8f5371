import type { ErrorCode, YAMLError } from 'yaml';

interface Advice {
  readonly message: string;
  readonly fix: string;
}

const LINE_UP = 'Line the entry up with its siblings, and put a space after each colon.';
const QUOTE = 'Put the value in quotes.';

const TAB = { message: 'is indented with a tab', fix: 'Indent with spaces.' };

const ADVICE: Partial<Record<ErrorCode, Advice>> = {
  TAB_AS_INDENT: TAB,
  BAD_INDENT: {
    message: 'has wrong indentation or an unclosed bracket',
    fix: `${LINE_UP} Close each [ and {.`,
  },
  BAD_DQ_ESCAPE: { message: 'has an unknown escape in double quotes', fix: 'Double the backslash.' },
  BAD_SCALAR_START: { message: 'has a value that starts with a reserved character', fix: QUOTE },
  BLOCK_AS_IMPLICIT_KEY: {
    message: 'has a map where a value should be',
    fix: `${LINE_UP} Quote a value that holds ": ".`,
  },
  MULTILINE_IMPLICIT_KEY: { message: 'has a key without its colon', fix: LINE_UP },
  MISSING_CHAR: { message: 'lacks a closing quote, a comma, a colon or a dash', fix: 'Add what is missing.' },
};

/** What a line shows of the cause, where the parser's own code would mislead. The first match wins. */
const SIGNS: readonly (Advice & { readonly sign: RegExp })[] = [
  { sign: /^(<{7}|={7}|>{7})/, message: 'holds a merge conflict marker', fix: 'Finish the merge.' },
  { sign: /^```/, message: 'holds a Markdown code fence', fix: 'Remove the line.' },
  {
    sign: /^[^[{]*[[{].*(?<!["'])\$\{cluster\./,
    message: 'has a ${cluster.…} reference inside [ ] or { } without quotes',
    fix: QUOTE,
  },
  { sign: /^ *\t/, ...TAB },
  {
    sign: /^[^:]*:[\u00a0\u2000-\u200b\u202f\u3000]/,
    message: 'has a non-breaking or invisible space after a colon',
    fix: 'Retype the space.',
  },
  {
    sign: /^ *[|>][-+\d]*\s*(#|$)/,
    message: 'has a | or > on a line of its own',
    fix: 'Move it to the line of its key.',
  },
  { sign: /^ *\*[-\w]+:/, message: 'has an alias that touches its colon', fix: 'Put a space between them.' },
];

/** Explains a syntax error without quoting the file, which may hold secrets. */
export function adviseOn(error: YAMLError, line: string): Advice {
  const advice = SIGNS.find(({ sign }) => sign.test(line)) ?? ADVICE[error.code];
  return advice ?? { message: 'is not valid YAML', fix: `${LINE_UP} Close each quote and bracket.` };
}
