import type { ReleaseEntry } from './ledger.ts';
import type { State } from './outcome.ts';

/** A failure stands until the release gets another verdict. Being suspended, or waiting, is none. */
export function noteVerdict(
  entry: ReleaseEntry,
  state: State,
  chart: string | undefined,
  reason: string | undefined,
): void {
  if (state === 'failed' || state === 'stalled') entry.failure = { chart, reason: reason ?? state };
  else if (!['suspended', 'held', 'pending'].includes(state)) entry.failure = undefined;
}

/** The chart whose objects are in the cluster. After a failure that was not rolled back, that is the failed one. */
export function runningChart({ state, chart, failure }: ReleaseEntry): string | undefined {
  const isStuck = state.type === 'failed' && state.revision !== state.good;
  return isStuck ? (failure?.chart ?? chart) : chart;
}

/** For a release that is suspended, and so will not be tried again. */
export function failureOf({ state, failure }: ReleaseEntry): string | undefined {
  return state.type === 'failed' ? state.attempt.failure : failure?.reason;
}
