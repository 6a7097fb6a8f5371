import { CST, Lexer } from 'yaml';

import { LIMITS } from '../limits.ts';
import { refuse } from '../problem.ts';

// The `yaml` package follows YAML 1.2 to the letter, and go-yaml, which Helm and kubectl use, does not.
// Where real files depend on the difference, the package's tokens are changed to say what go-yaml reads.

/** A quote or bracket outside all brackets, and the number of tokens before it. */
interface Opening {
  readonly offset: number;
  readonly tokens: number;
}

const MARKS: readonly string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];
const ENDS_ITEM = /[,\]}]/;

/** The tokens of a text that ends in a line break, for the package's `Parser`. Each stays on its line. */
export function tokensOf(text: string, file: string): string[] {
  return new Tokenizer(text, file).run();
}

class Tokenizer {
  readonly #text: string;
  readonly #file: string;
  readonly #tokens: string[] = [];

  constructor(text: string, file: string) {
    this.#text = text;
    this.#file = file;
  }

  /**
   * go-yaml ignores indentation inside quotes and brackets. So does a lexer that starts at the quote or
   * bracket, because it knows of no parent; and the next entry tells it the indentation again.
   */
  run(): string[] {
    for (let cut = this.#lex(undefined); cut; cut = this.#lex(cut)) this.#tokens.length = cut.tokens;
    return this.#tokens;
  }

  /** Reads to the end, or to an opening that indentation cut short. */
  #lex(from: Opening | undefined): Opening | undefined {
    let offset = from?.offset ?? 0;
    let opening: Opening = { offset, tokens: 0 };
    let depth = 0;
    let previous = '';
    const cutShort = (): Opening => (opening.offset === from?.offset ? this.#unclosed(from) : opening);

    for (const token of new Lexer().lex(this.#text.slice(offset))) {
      if (token === CST.DOCUMENT && offset === from?.offset) continue;
      const type = previous === CST.SCALAR ? 'text' : CST.tokenType(token);
      const opens = type === 'flow-map-start' || type === 'flow-seq-start';
      const isQuoted = type === 'double-quoted-scalar' || type === 'single-quoted-scalar';
      if (depth === 0 && (opens || isQuoted)) opening = { offset, tokens: this.#tokens.length };
      if (!MARKS.includes(token)) offset += token.length;

      if (type === 'flow-error-end' || (isQuoted && !isClosed(token))) return cutShort();
      // A forgotten quote is closed by the one that should open a later value.
      if (isQuoted && token.includes('\n') && /[^\s#,:\]}]/.test(this.#text.charAt(offset))) {
        this.#unclosed({ ...opening, offset: offset - token.length });
      }
      if (opens) depth++;
      else if (depth > 0 && (type === 'flow-map-end' || type === 'flow-seq-end')) depth--;

      this.#add(token, type, depth > 0 && ENDS_ITEM.test(this.#text.charAt(offset)));
      this.#checkLimits(offset, depth);
      previous = token;
    }
    return depth > 0 ? this.#unclosed(opening) : undefined;
  }

  #add(token: string, type: CST.TokenType | 'text' | null, endsItem: boolean): void {
    const tokens = this.#tokens;
    const followsText = tokens.at(-2) === CST.SCALAR;
    if (type === 'double-quoted-scalar') tokens.push(withStandardEscapes(token));
    else if (type === 'comment' && tokens.at(-1) === ',') tokens.push(' ', token);
    // In `[-f, -]` and `[fd00::]`, the last character is text.
    else if (endsItem && type === 'seq-item-ind') tokens.push(CST.SCALAR, token);
    else if (endsItem && type === 'map-value-ind' && followsText) tokens.push(`${tokens.pop() ?? ''}:`);
    else if (endsItem && type === 'text' && token === '' && tokens.at(-3) === CST.SCALAR) tokens.pop();
    else tokens.push(token);
  }

  /** Before parsing, which costs far more time and memory. */
  #checkLimits(offset: number, depth: number): void {
    if (depth > LIMITS.yamlDepth) refuseDepth(this.#file, lineAt(this.#text, offset));
    if (this.#tokens.length > LIMITS.yamlTokens) {
      this.#refuse(offset, `has over ${LIMITS.yamlTokens} YAML tokens`, 'Split it.');
    }
  }

  #unclosed({ offset }: Opening): never {
    const mark = this.#text.charAt(offset);
    return this.#refuse(
      offset,
      `opens a ${mark} that is never closed`,
      'Close it, or quote the whole value.',
    );
  }

  #refuse(offset: number, message: string, fix: string): never {
    return refuse({ file: this.#file, line: lineAt(this.#text, offset) }, message, fix);
  }
}

export function refuseDepth(file: string, line: number): never {
  return refuse({ file, line }, `is nested more than ${LIMITS.yamlDepth} levels deep`, 'Flatten it.');
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

function isClosed(quoted: string): boolean {
  const body = quoted.slice(1);
  if (quoted.startsWith("'")) return body.replaceAll("''", '').endsWith("'");
  return body.endsWith('"') && body.replace(/\\./gs, '').endsWith('"');
}

/** go-yaml knows `\'`, and keeps the blank lines that follow an escaped line break. */
function withStandardEscapes(quoted: string): string {
  return quoted.replace(/\\(?:\n(?:[ \t]*\n)+|.)/gs, (escape) => {
    if (escape === "\\'") return "'";
    return escape.length > 2 ? `\\\n${'\\n\\\n'.repeat(escape.split('\n').length - 2)}` : escape;
  });
}
