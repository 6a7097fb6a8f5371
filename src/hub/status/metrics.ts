import { Gauge, Registry } from 'prom-client';

import { groupBy } from '../../collections.ts';
import { isTrouble, stateSchema } from '../../decide/outcome.ts';
import { stageStatusSchema } from '../../decide/rollout/types.ts';
import type { NoticeMemory } from '../../notify/memory.ts';
import { kindOfItem } from '../../report/items.ts';
import { hasConverged, NO_PASS_YET, type ClusterRecord } from '../cluster-record.ts';
import type { FleetSnapshot } from '../fleet-reader.ts';
import { clusterStatuses } from '../fleet-status.ts';
import type { HttpResponse } from '../http.ts';
import { noticeRecord } from '../notify/notice-record.ts';
import type { QueueDepth } from '../ports.ts';
import type { StatusContext } from './routes.ts';

// Every metric is a gauge that is read from the store, so a restart resets none, and functions can serve them. No label
// names a release or a commit: each cluster has five series, whatever it runs.

/** A series with no value is left out. */
type Series = readonly [labels: Record<string, string>, value: number | undefined];

export interface Measured {
  readonly snapshot: FleetSnapshot;
  readonly notices: NoticeMemory | undefined;
  readonly queue: QueueDepth;
  readonly sweepInterval: number;
  readonly now: number;
}

export async function metricsResponse({
  reader,
  store,
  queue,
  sweepInterval,
}: StatusContext): Promise<HttpResponse> {
  const [snapshot, notices, depth] = await Promise.all([
    reader.read(),
    noticeRecord(store).read(),
    queue.depth(),
  ]);
  const registry = registryOf({ snapshot, notices, queue: depth, sweepInterval, now: Date.now() });
  return {
    status: 200,
    headers: { 'content-type': registry.contentType, 'cache-control': 'no-store' },
    body: await registry.metrics(),
  };
}

export function registryOf({ snapshot, notices, queue, sweepInterval, now }: Measured): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, series: readonly Series[]): void => {
    const known = series.filter(([, value]) => value !== undefined);
    if (!known[0]) return;
    const metric = new Gauge({
      name: `fermata_${name}`,
      help,
      labelNames: Object.keys(known[0][0]),
      registers: [registry],
    });
    for (const [labels, value = 0] of known) metric.set(labels, value);
  };
  const inSeconds = (milliseconds: number | undefined): number | undefined =>
    milliseconds && milliseconds / 1000;

  const { fleet, records } = snapshot;
  const clusters = clusterStatuses(snapshot, sweepInterval, now);
  const releases = groupBy(
    clusters.flatMap(({ items }) => items.filter((item) => kindOfItem(item) === 'release')),
    ({ state }) => state,
  );
  gauge(
    'releases',
    'Releases in the fleet, by state.',
    stateSchema.exclude(['removed']).options.map((state) => [{ state }, releases.get(state)?.length ?? 0]),
  );
  gauge('repository_valid', "Whether the branch's head is valid for every cluster.", [
    [{}, fleet && Number(fleet.problems.length === 0)],
  ]);
  gauge('repository_read_timestamp_seconds', 'When the hub last read the branch, for a push or a sweep.', [
    [{}, inSeconds(fleet?.at)],
  ]);

  const stages = fleet?.stages ?? [];
  gauge(
    'stage_state',
    'It is 1 for the state that a stage is in, and 0 for the others.',
    stages.flatMap(({ name, state: own }) =>
      stageStatusSchema.shape.state.options.map((state): Series => [
        { stage: name, state },
        Number(state === own),
      ]),
    ),
  );
  gauge(
    'stage_clusters',
    'Clusters of a stage that are not frozen.',
    stages.map(({ name, clusters }) => [{ stage: name }, clusters]),
  );
  gauge(
    'stage_passed_clusters',
    "Those of them that have passed the stage's commit.",
    stages.map(({ name, passed }) => [{ stage: name }, passed]),
  );

  const listed = new Map(fleet?.clusters.map((cluster) => [cluster.name, cluster]));
  const pushed = new Map(fleet?.heads?.map((head) => [head.commit, head.pushed]));
  const each = (
    value: (record: ClusterRecord, status: (typeof clusters)[number]) => number | undefined,
  ): Series[] =>
    clusters.map((status) => [
      { cluster: status.cluster },
      value(records.get(status.cluster) ?? NO_PASS_YET, status),
    ]);
  gauge(
    'cluster_converged',
    'Whether a cluster has all that it should have by now. A frozen one counts as converged.',
    each((record, { cluster, error }) =>
      Number(
        error === undefined && hasConverged({ ...record, running: false }, listed.get(cluster)?.digest ?? ''),
      ),
    ),
  );
  gauge(
    'cluster_last_success_timestamp_seconds',
    'When a pass last converged on a cluster, or 0 if none is known to have.',
    each(({ succeeded = 0, result }) => (result?.status === 'skipped' ? undefined : inSeconds(succeeded))),
  );
  gauge(
    'cluster_push_to_converged_seconds',
    "For a cluster's last change, the time from the push until it had converged.",
    each(({ reached }) => {
      const since = pushed.get(reached?.commit ?? '') ?? Infinity;
      return reached && reached.at >= since ? inSeconds(reached.at - since) : undefined;
    }),
  );
  gauge(
    'cluster_troubled_items',
    'Releases and config entries of a cluster that have failed, or are blocked or held.',
    each((_, { items }) => items.filter((item) => isTrouble(item) && item.state !== 'pending').length),
  );
  gauge(
    'cluster_drifted_objects',
    'Objects of a cluster that the last sweep found drifted, and did not repair.',
    each(({ drift }) => Object.values(drift).flat().length),
  );

  gauge('queue_jobs', "Jobs in the hub's queue.", [
    [{ state: 'waiting' }, queue.waiting],
    [{ state: 'running' }, queue.running],
  ]);
  gauge(
    'notifications_unsent',
    'Notifications that a receiver has yet to take.',
    (notices?.mailboxes ?? []).map(({ receiver, outbox }) => [{ receiver }, outbox.length]),
  );
  return registry;
}
