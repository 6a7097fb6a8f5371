import { describeDrift } from '../../decide/drift-report.ts';
import { isFailure, isTrouble, isWaitingForOther, type ItemResult } from '../../decide/outcome.ts';
import type { StageStatus } from '../../decide/rollout/types.ts';
import { digestOf } from '../../json.ts';
import type { ClusterState, Trouble } from '../../notify/fleet-state.ts';
import type { Ending, TroubleKind } from '../../notify/memory.ts';
import { DONE, kindOfItem, nextCommand, nextForCluster, whyOf } from '../../report/items.ts';
import type { ClusterRecord } from '../cluster-record.ts';
import type { ListedCluster } from '../fleet-record.ts';

/** What is known of a cluster, beside its record. */
export interface ClusterFacts extends Pick<ListedCluster, 'name' | 'labels' | 'pull' | 'stage'> {
  readonly head: string;
  /** Why the head is not applied there. */
  readonly refusal?: string | undefined;
  /** Why the hub cannot read the branch. */
  readonly fetchError?: string | undefined;
  readonly stages?: readonly StageStatus[] | undefined;
  /** An agent that is `late` is in no trouble yet, and has not recovered from any. */
  readonly agent?: Pick<Trouble, 'state' | 'reason'> | 'late' | undefined;
  readonly isAwaited: boolean;
}

const PASSING: readonly StageStatus['state'][] = ['up-to-date', 'soaking', 'waiting'];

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

  const endOf = ({ event, type, id }: TroubleKind): Ending | undefined => {
    const recoveredIf = (isOver: boolean, commit?: string): Ending | undefined =>
      isOver ? { state: 'recovered', commit } : undefined;
    if (type === 'repository') return recoveredIf(true, head);
    if (type === 'cluster')
      return id === 'agent' ? recoveredIf(!agent) : recoveredIf(isWhole, result?.commit);
    if (type === 'stage') {
      const stage = stages?.find((one) => one.name === id);
      return recoveredIf(stage ? PASSING.includes(stage.state) : refusal === undefined, stage?.commit);
    }
    const { state = isWhole ? 'removed' : 'pending', action } = items.get(id) ?? {};
    if (state === 'removed') return { state: action ? DONE[action] : state, commit: result?.commit };
    // Only a sweep can tell that drift has gone, or a write that replaced the objects.
    const isKnown = event !== 'drifted' || action !== undefined || record.swept === record.passed;
    return recoveredIf(isKnown && (state === 'ready' || state === 'drifted'), result?.commit);
  };
  return {
    name,
    labels,
    isAwaited,
    asked,
    ended,
    troubles: [
      ...ofPass.map((trouble) => ({ ...trouble, commit: result?.commit, endedBefore })),
      ...troublesOfStages(facts),
      ...otherTroubles(facts),
    ],
    endOf,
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
  if (isFailure(item)) {
    const rollback = item.notes?.filter((note) => note.includes('rolled back')) ?? [];
    return [
      { ...about, event: 'failed', reason: [about.reason, ...rollback].join('\n'), fingerprint: definition },
    ];
  }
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

function otherTroubles({ name, head, refusal, fetchError, agent }: ClusterFacts): Trouble[] {
  const troubles: Trouble[] = [];
  if (refusal !== undefined) {
    const why = { state: 'invalid', reason: refusal, commit: head, fingerprint: digestOf(refusal) };
    troubles.push({
      event: 'failed',
      type: 'repository',
      id: 'head',
      ...why,
      next: 'fermata validate',
    });
  }
  if (fetchError !== undefined)
    troubles.push({
      event: 'failed',
      type: 'repository',
      id: 'branch',
      state: 'unreadable',
      reason: fetchError,
      next: 'fermata doctor',
    });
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
