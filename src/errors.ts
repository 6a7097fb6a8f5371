import { quoted, unquoted } from './redactor.ts';

/** What went wrong, in a form that a program can branch on. */
export type ErrorCode =
  | 'usage'
  | 'invalid-repository'
  | 'git'
  | 'unknown-commit'
  | 'not-passed'
  | 'missing-tool'
  | 'connection'
  | 'pull-mode'
  | 'unreachable'
  | 'api'
  | 'wrong-cluster'
  | 'locked'
  | 'lock-lost'
  | 'damaged-record'
  | 'newer-record'
  | 'chart'
  | 'source'
  | 'secret'
  | 'values'
  | 'config'
  | 'helm'
  | 'flux-busy'
  | 'forge'
  | 'hub'
  | 'out-of-time'
  | 'interrupted';

export interface ErrorDetails {
  /** What the user can do about it. */
  readonly hint?: string;
  readonly cause?: unknown;
}

/** An error that is fit to show: the message names its subject and cause, and the hint names the fix. */
export class FermataError extends Error {
  readonly code: ErrorCode;
  readonly hint: string | undefined;
  /** The message, with what others said still marked as `quoted`. Only that can hold a secret. */
  readonly quoting: string;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(unquoted(message), { cause: details.cause });
    this.quoting = message;
    this.name = 'FermataError';
    this.code = code;
    this.hint = details.hint;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is FermataError {
  return error instanceof FermataError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The message and, if there is one, the fix. */
export function explain(error: unknown): string {
  return unquoted(explainQuoting(error));
}

/** The same, for a redactor. An error that is not Fermata's is a quotation as a whole. */
export function explainQuoting(error: unknown): string {
  if (!(error instanceof FermataError)) return quoted(messageOf(error));
  const { quoting, hint } = error;
  return hint === undefined ? quoting : `${quoting.replace(/[.\s]+(\p{NChar}?)$/u, '$1')}. ${hint}`;
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
