import type { PassResult } from '../decide/outcome.ts';

// When an agent polls, passes and sweeps. All times are in milliseconds.

export interface Pace {
  readonly poll: number;
  readonly sweep: number;
}

export interface Rhythm {
  /** Of the index that the last pass worked from. */
  readonly digest: string | undefined;
  readonly swept: number;
  /** When to try an unchanged index again, and how many passes in a row did not converge on it. */
  readonly retryAt: number;
  readonly retries: number;
  /** Polls in a row that the hub did not answer. */
  readonly failures: number;
}

export type Work = 'pass' | 'sweep';

export const START: Rhythm = {
  digest: undefined,
  swept: -Infinity,
  retryAt: Infinity,
  retries: 0,
  failures: 0,
};
const LONGEST_BACKOFF = 5 * 60_000;

export function dueWork(state: Rhythm, digest: string, pace: Pace, now: number): Work | undefined {
  if (now - state.swept >= pace.sweep) return 'sweep';
  return digest !== state.digest || now >= state.retryAt ? 'pass' : undefined;
}

export function afterPass(
  state: Rhythm,
  pass: { work: Work; digest: string; status: PassResult['status']; soakEnd?: number | undefined },
  pace: Pace,
  now: number,
): Rhythm {
  const isDone = pass.status === 'converged' || pass.status === 'skipped';
  const retries = isDone ? 0 : pass.digest === state.digest ? state.retries + 1 : 1;
  const retryAt = isDone ? (pass.soakEnd ?? Infinity) : now + pace.poll * (2 ** retries - 1);
  return {
    ...state,
    digest: pass.digest,
    swept: pass.work === 'sweep' ? now : state.swept,
    retries,
    retryAt,
  };
}

export function afterFailure(state: Rhythm): Rhythm {
  return { ...state, failures: state.failures + 1 };
}

/** `random` is from 0 to 1. The jitter keeps a fleet's agents from polling in step. */
export function pauseBefore({ failures }: Rhythm, { poll }: Pace, random: number): number {
  return Math.min(poll * 2 ** failures, Math.max(poll, LONGEST_BACKOFF)) * (0.8 + 0.4 * random);
}
