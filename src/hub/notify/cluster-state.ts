import { describeDrift } from '../../decide/drift-report.ts';
import { isFailure, isTrouble, isWaitingForOther, type ItemResult } from '../../decide/outcome.ts';
import type { StageStatus } from '../../decide/rollout/types.ts';
import { digestOf } from '../../json.ts';
import type { ClusterState, Trouble } from '../../notify/fleet-state.ts';
import type { TroubleKind } from '../../notify/memory.ts';
import { DONE, kindOfItem, nextCommand, nextForCluster, whyOf } from '../../report/items.ts';
import type { ClusterRecord } from '../cluster-record.ts';
import type { ListedCluster } from '../fleet-record.ts';

/** What is known of a cluster, beside its record. */
export interface ClusterFacts extends Pick<ListedCluster, 'name' | 'labels' | 'pull' | 'stage'> {
  readonly head: string;
  /** Why the head is not applied there. */
  readonly refusal?: string | undefined;
  readonly stages?: readonly StageStatus[] | undefined;
  /** An agent that is `late` is in no trouble yet, and has not recovered from any. */
  readonly agent?: Pick<Trouble, 'state' | 'reason'> | 'late' | undefined;
  readonly isAwaited: boolean;
}

/** One cluster's troubles and changes, by its last pass. */
export function clusterStateOf(facts: ClusterFacts, record: ClusterRecord): ClusterState {
  const { name, labels, head, stages, refusal, agent, isAwaited } = facts;
  const { result, ended = 0, asked = ended, endedBefore = 0, changes = [] } = record;
  const isWhole = result?.status === 'converged' || result?.status === 'unconverged';
  // After any other pass, the record still has the items of an earlier one.
  const items = new Map(
    (isWhole || result?.status === 'continue' ? result.items : []).map((item) => [item.id, item]),
  );
  const ofPass = [...items.values()].flatMap((item) => troublesOfItem(item, record, name));
  // The error of an earlier commit may only be that it was invalid.
  if (result?.status === 'error' && refusal === undefined && !(isAwaited && result.commit !== head))
    ofPass.push({
      event: 'failed',
      type: 'cluster',
      id: 'pass',
      state: 'failed',
      reason: result.reason,
      next: nextForCluster(name, facts.pull),
    });

  const isOver = ({ event, type, id }: TroubleKind): boolean => {
    if (type === 'repository') return true;
    if (type === 'cluster') return id === 'agent' ? agent === undefined : isWhole;
    if (type === 'stage') {
      const stage = stages?.find((one) => one.name === id);
      return stage ? ['up-to-date', 'soaking', 'waiting'].includes(stage.state) : refusal === undefined;
    }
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
    isAwaited,
    asked,
    ended,
    troubles: [
      ...ofPass.map((trouble) => ({ ...trouble, commit: result?.commit, endedBefore })),
      ...troublesOfStages(facts),
      ...otherTroubles(facts),
    ],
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

function troublesOfItem(item: ItemResult, record: ClusterRecord, cluster: string): Trouble[] {
  const { id, state, definition } = item;
  const about = { type: kindOfItem(item), id, state, reason: whyOf(item), next: nextCommand(item, cluster) };
  if (isFailure(item)) return [{ ...about, event: 'failed', fingerprint: definition }];
  if (isTrouble(item))
    return state === 'pending' || isWaitingForOther(item) ? [] : [{ ...about, event: 'held', state: 'held' }];
  const drift = record.drift[id] ?? item.drift ?? [];
  if (drift.length === 0) return [];
  const told = { ...about, event: 'drifted', reason: drift.map(describeDrift).join('\n') } as const;
  return drift.every(({ repaired }) => repaired)
    ? [{ ...told, state: 'repaired', isRepaired: true, next: `fermata history --cluster ${cluster}` }]
    : [{ ...told, state: 'drifted', next: nextCommand({ id, state: 'drifted' }, cluster) }];
}

/** Those of the cluster's own stage, and of any earlier one that has no cluster through which it could be told. */
function troublesOfStages({ stage: own, stages = [] }: ClusterFacts): Trouble[] {
  return stages
    .slice(0, stages.findIndex(({ name }) => name === own) + 1)
    .filter(({ name, clusters }) => name === own || clusters === 0)
    .flatMap(({ name: id, state, reason, commit }): Trouble[] =>
      state === 'halted' || state === 'held'
        ? [{ event: state, type: 'stage', id, state, reason, commit, next: 'fermata status' }]
        : [],
    );
}

function otherTroubles({ name, head, refusal, agent }: ClusterFacts): Trouble[] {
  const troubles: Trouble[] = [];
  if (refusal !== undefined) {
    const why = { state: 'invalid', reason: refusal, commit: head, fingerprint: digestOf(refusal) };
    troubles.push({
      event: 'failed',
      type: 'repository',
      id: 'repository',
      ...why,
      next: 'fermata validate',
    });
  }
  if (agent && agent !== 'late')
    troubles.push({
      event: 'failed',
      type: 'cluster',
      id: 'agent',
      ...agent,
      next: nextForCluster(name, true),
    });
  return troubles;
}
