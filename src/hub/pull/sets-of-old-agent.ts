import type { Index } from '../../agent/protocol.ts';
import type { PassResult } from '../../decide/outcome.ts';
import { beginSet, endSet, failSet, isSoaking, type SetLog } from '../../decide/set-log.ts';
import { contentsOf } from '../../fleet/desired-set.ts';

/** An agent of the first release keeps no log of its sets, so the hub keeps one from its results. */
export function setsOfOldAgent(
  known: SetLog,
  result: PassResult,
  index: Index | undefined,
  now: number,
): SetLog | undefined {
  if (result.status === 'error') return undefined;
  if (!index || index.set.digest !== result.digest || result.status === 'skipped') return known;
  const { soak, isAhead } = index.staging ?? {};
  const begun = beginSet(known, { contents: contentsOf(index.set), commit: index.commit, isAhead }, now);
  const sets = result.status === 'continue' ? begun : endSet(begun, result.items, now);
  return isSoaking(sets, soak)
    ? failSet(sets, 'its agent needs an upgrade, to look at its health after a soak')
    : sets;
}
