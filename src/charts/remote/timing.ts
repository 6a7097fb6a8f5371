import { unlessAborted } from '../../async.ts';
import { chartError } from '../chart-error.ts';

export interface Timing {
  /** To open a connection. */
  readonly connectMs: number;
  /** The longest silence, before an answer or within it. */
  readonly stallMs: number;
  /** For one chart or source, with its index, tokens and retries. */
  readonly deadlineMs: number;
  /** Tries for one request. A timeout counts as two, so that a dead host fails soon. */
  readonly attempts: number;
  /** The wait before the first retry. It doubles each time. */
  readonly backoffMs: number;
  /** An index this young is believed when it lacks a version. */
  readonly indexFreshMs: number;
  /** How long an index stays in memory. */
  readonly indexKeepMs: number;
}

export const DEFAULT_TIMING: Timing = {
  connectMs: 3000,
  stallMs: 15_000,
  deadlineMs: 120_000,
  attempts: 4,
  backoffMs: 250,
  indexFreshMs: 3000,
  indexKeepMs: 300_000,
};

/** `failure` is how the error begins, if the work takes too long. */
export async function withinDeadline<T>(
  { deadlineMs }: Timing,
  failure: string,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(() => {
    deadline.abort(
      chartError(
        `${failure} within ${deadlineMs / 1000} s`,
        'It is slow or overloaded. The next pass tries again.',
      ),
    );
  }, deadlineMs);
  const either = AbortSignal.any([signal, deadline.signal]);
  try {
    return await unlessAborted(work(either), either);
  } finally {
    clearTimeout(timer);
  }
}
