import { setImmediate } from 'node:timers/promises';

import { lazy } from '../collections.ts';
import type { Cluster, Fleet } from '../fleet/load-fleet.ts';
import { reportProblems, type Refusal } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { stagesOf } from '../fleet/stages.ts';
import { warningsOf } from '../fleet/warnings.ts';
import { countImplied } from '../lineage/fleet-count.ts';
import { byStage } from '../plan/by-stage.ts';
import { fleetNotices } from '../plan/diff-sets.ts';
import { markMoves } from '../plan/moves.ts';
import { groupPlans, withNotice, type ClusterPlan, type Plan } from '../plan/plan.ts';
import { ClusterPlanner, type CapabilitiesOf, type Draft } from './cluster-planner.ts';
import { Renderer, type RendererOptions } from './renderer.ts';
import { trustOf } from './trust.ts';

export interface PlanRequest {
  readonly commit: string | undefined;
  readonly baseCommit: string | undefined;
  readonly head: Fleet;
  /** `none` before the fleet's first commit. */
  readonly base: Fleet | 'none' | 'invalid';
  readonly includes?: (cluster: Cluster) => boolean;
  /** Without it, changes are listed: no program is run, and nothing is fetched. */
  readonly rendering?: Pick<RendererOptions, 'tools' | 'signal' | 'timeout'> | undefined;
  /** For untrusted input: the fleet from which alone logins and addresses come. */
  readonly trusted?: PlanRequest['base'] | undefined;
  readonly capabilitiesOf?: CapabilitiesOf;
  /** Abandons the plan, where the signal of `rendering` may only cut it short. */
  readonly signal?: AbortSignal;
}

/** What going from one commit to another does to each cluster. It needs no cluster and decrypts nothing. */
export async function planFleet(request: PlanRequest): Promise<Plan> {
  const { head, base, includes = () => true, rendering, trusted } = request;
  const baseFleet = typeof base === 'string' ? undefined : base;
  const trust =
    trusted === undefined ? undefined : trustOf(typeof trusted === 'string' ? undefined : trusted);
  const renderer = rendering && new Renderer({ ...rendering, registries: head.spec.registries, ...trust });
  const planner = new ClusterPlanner(
    renderer?.means,
    request.capabilitiesOf,
    lazy(async () => baseFleet && countImplied(baseFleet, head)),
  );
  const refusals: Refusal[] = [];
  const drafts: (ClusterPlan | Draft)[] = [];

  const unmatched = new Map(baseFleet?.clusters.map((cluster) => [cluster.name, cluster]));
  for (const cluster of head.clusters) {
    const old = unmatched.get(cluster.name) ?? unmatched.get(cluster.spec.previousName ?? '');
    unmatched.delete(old?.name ?? '');
    if (!includes(cluster)) continue;
    // A large fleet takes seconds, in which the hub must renew Leases and answer webhooks.
    await setImmediate();
    request.signal?.throwIfAborted();
    const before = baseFleet && old && (await resolveCluster(baseFleet, old));
    const draft = await planner.draft(
      cluster.name,
      base === 'invalid' ? { valid: false, problems: [] } : before,
      await resolveCluster(head, cluster),
    );
    if ('problems' in draft) refusals.push(draft);
    drafts.push(
      'problems' in draft ? { cluster: cluster.name, notPlanned: 'the repository is invalid for it' } : draft,
    );
  }
  for (const { name } of [...unmatched.values()].filter(includes)) {
    drafts.push({
      cluster: name,
      changes: [],
      notices: ['leaves the fleet; it is no longer managed, and nothing is deleted'],
    });
  }

  const clusters = await Promise.all(
    drafts.map(async (draft): Promise<ClusterPlan> => {
      if (!('pending' in draft)) return draft;
      const releases = await Promise.all(draft.pending.map((finish) => finish(renderer)));
      return {
        cluster: draft.cluster,
        notices: draft.notices,
        changes: markMoves([...releases, ...draft.configs]),
      };
    }),
  );
  const plan = groupPlans(
    { commit: request.commit, base: request.baseCommit, live: false, problems: reportProblems([], refusals) },
    clusters,
  );
  const notices = baseFleet ? fleetNotices(baseFleet.spec, head.spec) : [];
  return {
    ...notices.reduceRight(withNotice, byStage(plan, stagesOf(head))),
    warnings: await warningsOf(head),
  };
}
