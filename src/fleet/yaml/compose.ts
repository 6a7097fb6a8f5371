import { Composer, LineCounter, Parser, type CST, type Document } from 'yaml';

import { LIMITS } from '../limits.ts';
import { refuse } from '../problem.ts';
import { adviseOn } from './syntax-errors.ts';
import { lineAt, refuseDepth, tokensOf } from './tokens.ts';

// eslint-disable-next-line no-control-regex -- finding control characters is the point
const CONTROL_CHARACTER = /[\x00-\x08\x0b\x0c\x0e-\x1f]/;

/** The syntax of a file's documents, with every scalar still text. Refuses the first syntax error. */
export function compose(text: string, file: string): { documents: Document.Parsed[]; lines: LineCounter } {
  const control = text.search(CONTROL_CHARACTER);
  if (control >= 0) {
    const fix = 'Remove it, or escape it in double quotes.';
    refuse({ file, line: lineAt(text, control) }, 'holds a control character', fix);
  }
  const lines = new LineCounter();
  const composer = new Composer({
    schema: 'failsafe',
    resolveKnownTags: false,
    uniqueKeys: false,
    strict: false,
  });
  const documents = [
    ...composer.compose(parse(tokensOf(asHelmSplitsIt(text), file), lines, file), true, text.length),
  ];

  const refuseAt = (offset: number, advise: (source: string) => { message: string; fix: string }): never => {
    const { line } = lines.linePos(offset);
    const { message, fix } = advise(text.split('\n', line)[line - 1] ?? '');
    return refuse({ file, line }, message, fix);
  };
  documents.forEach(({ errors: [error], directives, range }, index) => {
    if (error) refuseAt(error.pos[0], (source) => adviseOn(error, source));
    if (index > 0 && !directives.docStart && documents[index - 1]?.directives.docEnd) {
      refuseAt(range[0], () => ({
        message: 'goes on after "...", where Helm and kubectl stop reading',
        fix: 'Put --- between two documents.',
      }));
    }
  });
  return { documents, lines };
}

/** Helm and kubectl cut a file at each `---` line, and read each part as a file that ends in a line break. */
function asHelmSplitsIt(text: string): string {
  const separated = text.replace(/^---#/gm, '--- #').replace(/^(---.*\n)\ufeff/gm, '$1');
  return separated.endsWith('\n') ? separated : `${separated}\n`;
}

function* parse(tokens: readonly string[], lines: LineCounter, file: string): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const token of tokens) {
    const parsed = [...parser.next(token)];
    yield* parsed;
    // The parser recurses as it leaves each level. The document and its last scalar are on its stack too.
    if (parser.stack.length > LIMITS.yamlDepth + 2) refuseDepth(file, lines.linePos(parser.offset).line);
    if (parsed.some(({ type }) => type === 'error')) break;
  }
  yield* parser.end();
}
