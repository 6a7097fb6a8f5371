import { variable, type Environment } from '../environment.ts';
import { toJson } from '../json.ts';
import { painter, type Paint } from '../report/terminal.ts';

export const EXIT = { done: 0, trouble: 1, invalid: 2, changes: 3 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export type Output = 'text' | 'json' | 'markdown' | 'html';

/** What a command is given of its process. */
export interface Host {
  readonly env: Environment;
  readonly stdout: NodeJS.WriteStream;
  readonly stderr: NodeJS.WriteStream;
  /** Standard input is a terminal, so a person can answer a credential plugin. */
  readonly isInteractive: boolean;
  /** Aborted by the first SIGINT or SIGTERM. */
  readonly signal: AbortSignal;
}

export function paintFor(stream: NodeJS.WriteStream, env: Environment): Paint {
  const isForced = (variable(env, 'FORCE_COLOR') ?? '0') !== '0';
  return painter(
    variable(env, 'NO_COLOR') === undefined && (isForced || (stream.isTTY && env.TERM !== 'dumb')),
  );
}

/** Prints a command's one result on standard output, as JSON or as lines. */
export function printResult(
  host: Host,
  output: Output,
  json: object,
  lines: (paint: Paint) => readonly string[],
): void {
  const text =
    output === 'json'
      ? prettyJson({ version: 1, ...json })
      : lines(paintFor(host.stdout, host.env)).join('\n');
  host.stdout.write(`${text}\n`);
}

export function printNotice(host: Host, text: string): void {
  host.stderr.write(`${paintFor(host.stderr, host.env)('dim', text)}\n`);
}

function prettyJson(value: object): string {
  try {
    return JSON.stringify(value, null, 2);
  } catch {
    // Only our own writer can print a 64-bit integer.
    return toJson(value);
  }
}
