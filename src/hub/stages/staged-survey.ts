import pLimit from 'p-limit';

import { decideRollout } from '../../decide/rollout/decide-rollout.ts';
import type { StageStatus, Standing, Target } from '../../decide/rollout/types.ts';
import { explain } from '../../errors.ts';
import type { Cluster } from '../../fleet/load-fleet.ts';
import type { Refusal } from '../../fleet/problem.ts';
import { stagesOf, type Stage } from '../../fleet/stages.ts';
import { digestOf } from '../../json.ts';
import { Branch, isUnresolvable } from '../../stages/branch.ts';
import { rolloutInputs } from '../../stages/inputs.ts';
import { setWake } from '../alarm-clock.ts';
import { clusterRecord, hasConverged } from '../cluster-record.ts';
import type { ListedCluster } from '../fleet-record.ts';
import type { Hub, Invocation } from '../hub.ts';
import { publication } from '../pull/publication.ts';
import type { Round, Survey } from '../round.ts';
import { isAwaited, pullStanding, pushStanding } from './known-standing.ts';
import { rolloutRecord, type Assignment } from './rollout-record.ts';

const SIDE_BY_SIDE = 16;
/** Such a cluster gets no pass, at any commit. */
const INVALID: Standing = { type: 'unreachable', reason: 'the head is invalid for it' };

/** What the store says of one cluster. A thousand whole records would take too much memory. */
interface Known {
  readonly standing: Standing;
  readonly before: Assignment | undefined;
  readonly isAwaited: boolean;
  readonly mayBeLost?: boolean;
  /** The commit of its ledger, as last reported; for a pull cluster, that of its index. */
  readonly at: string | undefined;
  /** The digest of the set that it has converged on. */
  readonly converged: string | undefined;
}

/** Decides where each cluster should be. It stores that, publishes it to pull clusters, and says which need a pass. */
export async function surveyStages(
  round: Round,
  hub: Hub,
  invocation: Invocation,
): Promise<Survey & { stages: readonly StageStatus[] }> {
  const branch = new Branch(await hub.pastOf(round.commit, round.fleet));
  const stages = stagesOf(round.fleet);
  const stored = rolloutRecord(hub.store);
  const last = await stored.read();
  const assignments = new Map(last?.assignments);
  // A round that died may not have asked for the passes that it noted.
  const isCutOff = last !== undefined && last.round !== round.last?.at;
  const known = new Map(
    await pLimit(SIDE_BY_SIDE).map(round.fleet.clusters, async (cluster) => {
      const stock = await readKnown(cluster, assignments.get(cluster.name), round, hub);
      const standing = 'problems' in (await branch.atHead(cluster)) ? INVALID : stock.standing;
      return [cluster, { ...stock, standing, mayBeLost: isCutOff && stock.isAwaited }] as const;
    }),
  );
  const inputs = await rolloutInputs(branch, stages, {
    of: (cluster) => ({
      standing: known.get(cluster)?.standing ?? { type: 'unknown' },
      isMovable: true,
    }),
    courses: new Map(last?.courses),
  });
  const rollout = await decideRollout(...inputs, Date.now());

  const refusals: Refusal[] = [];
  const members = stages.flatMap((stage) => stage.clusters.map((cluster) => ({ stage, cluster })));
  const assigned = await pLimit(SIDE_BY_SIDE).map(members, async ({ stage, cluster }) => {
    invocation.signal.throwIfAborted();
    const summary = await branch.atHead(cluster);
    if ('problems' in summary) refusals.push({ cluster: cluster.name, problems: summary.problems });
    const [target, stock] = [rollout.targets.get(cluster.name), known.get(cluster)];
    if (!target || !stock) throw new Error(`the rollout has left out ${cluster.name}`);
    return assign({ cluster, stage, target, known: stock }, branch, round, invocation);
  });

  // Before the passes are asked for, since they go by it.
  await stored.update(() => ({
    version: 1,
    round: round.at,
    courses: [...rollout.courses],
    assignments: assigned.map(({ listed, assignment }) => [listed.name, assignment]),
  }));
  await setWake(hub.store, 'advance', rollout.wakeAt);
  return { clusters: assigned.map(({ listed }) => listed), refusals, stages: rollout.stages };
}

async function readKnown(
  cluster: Cluster,
  assignment: Assignment | undefined,
  { kind }: Round,
  { store, settings }: Hub,
): Promise<Known> {
  const record = await clusterRecord(store, cluster.name).read();
  const index = cluster.connection.agent && (await publication(store, cluster.name).read())?.index;
  const records = { record, assignment, now: Date.now() };
  const digest = record?.result?.digest;
  return {
    standing: cluster.connection.agent
      ? pullStanding(records, index, settings.sweepInterval)
      : pushStanding(records, kind === 'push'),
    before: assignment,
    isAwaited: isAwaited(records),
    at: index?.commit ?? record?.sets?.[0]?.commit,
    converged: record && digest !== undefined && hasConverged(record, digest) ? digest : undefined,
  };
}

async function assign(
  { cluster, stage, target, known }: { cluster: Cluster; stage: Stage; target: Target; known: Known },
  branch: Branch,
  { kind, publisher }: Round,
  { log }: Invocation,
): Promise<{ listed: ListedCluster; assignment: Assignment }> {
  const { name, labels } = cluster;
  const { before } = known;
  const pull = cluster.connection.agent !== undefined;
  const summary = await branch.atHead(cluster);
  const head = 'problems' in summary ? undefined : summary;
  const commit = target.commit ?? (pull ? known.at : undefined);
  const staging = { soak: stage.soak || undefined, isAhead: target.isAhead };

  // A held cluster's set is as in the last round, unless the head has changed what waits for no stage.
  const isHeld = commit !== undefined && commit !== branch.head && !cluster.spec.suspend;
  const isAsBefore =
    isHeld && kind !== 'sweep' && before?.commit === commit && before.settings === head?.settings;
  const resolved =
    head && commit !== undefined && (pull || (isHeld && !isAsBefore))
      ? await branch.resolve(cluster, commit).catch((error: unknown) => {
          if (!isUnresolvable(error)) throw error;
          log.warn({ cluster: name }, explain(error));
        })
      : undefined;
  const digest = head && (resolved?.desired.set.digest ?? (isAsBefore ? before.digest : head.digest));

  let needsAgent: string | undefined;
  if (pull && resolved) needsAgent = await publisher.publish(cluster, { ...resolved, staging });
  else if (pull)
    needsAgent = await publisher.hold(cluster, head && (await branch.resolve(cluster, branch.head)));

  // An advance retries nothing, and does not ask again what a pass has just left as it was. Or it would never rest.
  const question = pull ? undefined : digestOf([commit, staging, known.standing]);
  const isAnswered = kind === 'advance' && !pull && question === before?.question;
  const isNew =
    known.mayBeLost === true || (!isAnswered && (target.isChange || (target.needsLook && !known.isAwaited)));
  const due =
    head !== undefined &&
    (isNew || (kind === 'sweep' && !pull) || (kind === 'push' && known.converged !== digest));
  const isAsked = due && (isNew || known.standing.type === 'unknown');
  const sent =
    (target.isChange || target.why === 'reverts') && commit !== undefined
      ? await branch.setOf(name, commit)
      : undefined;
  const contents = sent?.contents ?? (known.isAwaited ? before?.contents : undefined);
  return {
    listed: { name, labels, pull, needsAgent, digest, due, stage: stage.name, commit },
    assignment: {
      ...staging,
      commit,
      from: [...new Set([known.at, before?.commit])].filter((one) => one !== undefined),
      contents,
      same:
        known.standing.type === 'known' && !target.isChange ? known.standing.sets[0]?.contents : undefined,
      asked: isAsked && !pull ? Date.now() : known.isAwaited ? before?.asked : undefined,
      question: isAsked && !known.mayBeLost ? question : kind === 'advance' ? before?.question : undefined,
      expected: pull ? (before?.expected ?? Date.now()) : undefined,
      digest,
      settings: head?.settings,
    },
  };
}
