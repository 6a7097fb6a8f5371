import type { Ruling } from '../../decide/deletion.ts';
import { isExhausted } from '../../decide/next-step.ts';
import type { WantedObject } from '../../decide/observations.ts';
import type { Outcome } from '../../decide/outcome.ts';
import type { Attempt } from '../../decide/states.ts';
import { explainQuoting, FermataError, hasCode } from '../../errors.ts';
import { Paused } from '../../execute/waits.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import { isOutage } from '../../kube/api-error.ts';
import { describeChanges, HIDDEN } from '../../plan/diff-objects.ts';
import { contains, diffFields, type FieldChange } from '../../plan/field-diff.ts';
import { foldStringData } from '../../plan/manifest.ts';
import type { ObjectDiff } from '../../plan/plan.ts';
import type { Obstacle } from '../walk-graph.ts';

/** An error ends only its own step, unless the pass as a whole can no longer go on. */
export function outcomeOfError(error: unknown): Outcome {
  if (error instanceof Paused) return { state: 'pending', reason: error.message };
  const endsPass = hasCode(
    error,
    'lock-lost',
    'unreachable',
    'missing-tool',
    'connection',
    'interrupted',
    'out-of-time',
  );
  if (!(error instanceof FermataError) || endsPass) throw error;
  const isWaiting = hasCode(error, 'chart', 'source', 'secret', 'git', 'hub', 'flux-busy');
  const outage = isOutage(error) ? '. The API server failed, which is not counted as a try' : '';
  return { state: isWaiting ? 'held' : 'failed', reason: explainQuoting(error) + outage };
}

export function heldBy({ deferred, reason }: Obstacle, prefix = ''): Outcome {
  return deferred ? { state: 'pending', reason } : { state: 'held', reason: prefix + reason };
}

export function failed(attempt: Attempt, more: Partial<Outcome> = {}): Outcome {
  const tried = attempt.tries === 1 ? 'Tried once' : `Tried ${attempt.tries} times`;
  const next = isExhausted(attempt)
    ? 'it waits for new inputs, or fermata resume'
    : 'the next pass tries again';
  const reason = `${attempt.failure ?? 'it failed'}. ${tried}; ${next}`;
  return { state: isExhausted(attempt) ? 'stalled' : 'failed', reason, ...more };
}

/** No dry run gives the object after a recreate, so the server's defaults are left out of its diff. */
function statedChanges(live: KubeObject, object: KubeObject): FieldChange[] {
  return diffFields(live, foldStringData(object)).filter(({ before, after }) => !contains(before, after));
}

/** Today's secrets are known and yesterday's are not, so a live value is shown only if no secret went into it. */
export function diffsOf(
  hasNoSecrets: boolean | undefined,
  wanted: readonly WantedObject[],
  rulings: ReadonlyMap<string, Ruling> = new Map(),
): Outcome['diffs'] {
  return (hide) => {
    const censor = (text: string, side: 'before' | 'after'): string =>
      side === 'before' && !hasNoSecrets ? HIDDEN : hide(text);
    const written = wanted.flatMap(({ key, object, live, comparison }): ObjectDiff[] => {
      if (!live) return [{ key, change: 'added', fields: [] }];
      if (comparison?.type === 'immutable')
        return [describeChanges(object, statedChanges(live, object), { censor })];
      return comparison?.type === 'differs' ? [describeChanges(object, comparison.changes, { censor })] : [];
    });
    const dropped = [...rulings].flatMap(([key, ruling]): ObjectDiff[] => {
      const stays = ruling.type === 'wanted' && ruling.taker.certain ? 'moved' : 'kept';
      return ruling.type === 'foreign'
        ? []
        : [{ key, change: ruling.type === 'delete' ? 'removed' : stays, fields: [] }];
    });
    return [...written, ...dropped];
  };
}
