import { describeDrift } from '../../decide/drift-report.ts';
import { isFailure, isTrouble, isWaitingForOther, type ItemResult } from '../../decide/outcome.ts';
import type { StageStatus } from '../../decide/rollout/types.ts';
import { digestOf } from '../../json.ts';
import type { TroubleKind } from '../../notify/memory.ts';
import type { Sighting, Trouble } from '../../notify/survey.ts';
import { DONE, kindOfItem, nextCommand, nextForCluster, whyOf } from '../../report/items.ts';
import type { ClusterRecord } from '../cluster-record.ts';
import type { ListedCluster } from '../fleet-record.ts';

/** What is known of a cluster, beside its record. */
export interface Setting extends Pick<ListedCluster, 'name' | 'labels' | 'pull'> {
  readonly stage: StageStatus | undefined;
  /** Why the head is not applied there. */
  readonly refusal: { readonly commit: string; readonly reason: string } | undefined;
  /** What is wrong with its agent, and since when. */
  readonly agent?: Pick<Trouble, 'state' | 'reason' | 'since'> | undefined;
  readonly isAwaited: boolean;
}

/** One cluster's troubles and changes, by its last pass. */
export function sightingOf(setting: Setting, record: ClusterRecord): Sighting {
  const { name, labels, stage, refusal, isAwaited } = setting;
  const { result, ended = 0, asked = ended, endedBefore = 0, changes = [] } = record;
  const isWhole = result?.status === 'converged' || result?.status === 'unconverged';
  // After any other pass, the record still has the items of an earlier one.
  const items = new Map(
    (isWhole || result?.status === 'continue' ? result.items : []).map((item) => [item.id, item]),
  );
  const found = { commit: result?.commit, since: asked, lookedBefore: endedBefore };

  const troubles = [...items.values()].flatMap((item) =>
    troublesOf(item, record, name).map((trouble) => ({ ...trouble, ...found })),
  );
  // While a pass is awaited, the error may be that of a head which has been mended since.
  if (result?.status === 'error' && !refusal && !isAwaited) {
    const next = nextForCluster(name, setting.pull);
    troubles.push({
      event: 'failed',
      type: 'cluster',
      id: 'pass',
      state: 'failed',
      reason: result.reason,
      next,
      ...found,
    });
  }

  const isOver = ({ event, type, id }: TroubleKind): boolean => {
    if (type === 'repository') return true;
    if (type === 'stage')
      return stage?.name === id ? ['up-to-date', 'soaking', 'waiting'].includes(stage.state) : !refusal;
    if (type === 'cluster') return id === 'agent' || isWhole;
    const item = items.get(id);
    if (!item) return isWhole;
    if (item.state !== 'ready' && item.state !== 'drifted') return item.state === 'removed';
    // Only a sweep can tell that drift has gone, or a write that replaced the objects.
    return event !== 'drifted' || item.action !== undefined || record.swept === record.passed;
  };
  return {
    name,
    labels,
    commit: result?.commit,
    isAwaited: isAwaited || stage?.state === 'rolling-out',
    asked,
    ended,
    troubles: [...troubles, ...troublesAround(setting, ended)],
    isOver,
    changes: changes.map(({ id, action, chart, commit, at }) => ({
      type: kindOfItem({ id }),
      id,
      state: DONE[action],
      reason: chart,
      commit,
      at,
    })),
  };
}

function troublesOf(
  item: ItemResult,
  record: ClusterRecord,
  cluster: string,
): Omit<Trouble, 'since' | 'lookedBefore'>[] {
  const { id, state, definition } = item;
  const about = { type: kindOfItem(item), id, state, reason: whyOf(item), next: nextCommand(item, cluster) };
  if (isFailure(item)) return [{ ...about, event: 'failed', variant: definition }];
  if (isTrouble(item))
    return state === 'pending' || isWaitingForOther(item) ? [] : [{ ...about, event: 'held', state: 'held' }];
  const drift = record.drift[id] ?? item.drift ?? [];
  if (drift.length === 0) return [];
  const told = { ...about, event: 'drifted', reason: drift.map(describeDrift).join('\n') } as const;
  return drift.every(({ repaired }) => repaired)
    ? [{ ...told, state: 'repaired', isRepaired: true, next: `fermata history --cluster ${cluster}` }]
    : [{ ...told, state: 'drifted', next: nextCommand({ id, state: 'drifted' }, cluster) }];
}

/** Those that no pass reports. */
function troublesAround({ name, stage, refusal, agent }: Setting, lastReport: number): Trouble[] {
  const shared = { since: 1, lookedBefore: 0 };
  const troubles: Trouble[] = [];
  if (refusal)
    troubles.push({
      ...shared,
      ...refusal,
      event: 'failed',
      type: 'repository',
      id: 'repository',
      state: 'invalid',
      variant: digestOf(refusal.reason),
      next: 'fermata validate',
    });
  if (stage?.state === 'halted' || stage?.state === 'held') {
    const { state, reason, commit } = stage;
    troubles.push({
      ...shared,
      event: state,
      type: 'stage',
      id: stage.name,
      state,
      reason,
      commit,
      next: 'fermata status',
    });
  }
  if (agent)
    troubles.push({
      ...agent,
      lookedBefore: lastReport,
      event: 'failed',
      type: 'cluster',
      id: 'agent',
      next: nextForCluster(name, true),
    });
  return troubles;
}
