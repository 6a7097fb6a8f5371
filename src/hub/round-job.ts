import { setImmediate } from 'node:timers/promises';

import pLimit from 'p-limit';

import { count, lazy } from '../collections.ts';
import { explain } from '../errors.ts';
import type { Fleet } from '../fleet/load-fleet.ts';
import { describeProblem, reportProblems, type Refusal } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { clusterRecord, hasConverged } from './cluster-record.ts';
import { fleetRecord, type FleetRecord, type ListedCluster } from './fleet-record.ts';
import type { Hub, Invocation } from './hub.ts';
import { envelope, type JobOf } from './jobs.ts';
import { publication } from './pull/publication.ts';
import { Publisher } from './pull/publisher.ts';
import { requestReport } from './report/request-report.ts';
import { tidyStore } from './tidy-store.ts';

type RoundJob = JobOf<'push' | 'sweep'>;

/** A push or a sweep: reads the branch's head, and asks for a pass on each cluster that needs one. */
export async function runRound(job: RoundJob, hub: Hub, invocation: Invocation): Promise<void> {
  const record = fleetRecord(hub.store);
  const last = await record.read();
  const sweep = job.type === 'sweep';
  const reports = hub.github !== undefined;
  const overtakenBy = (head: string): string | undefined =>
    job.type === 'push' && job.after !== head ? job.after : undefined;
  if (last && last.at > job.queued && (last.sweep || !sweep)) {
    invocation.log.debug('a later round has covered it');
    const overtaken = overtakenBy(last.commit);
    if (reports && overtaken) await requestReport(hub.queue, invocation.log, job.delivery, overtaken);
    return;
  }

  const at = Date.now();
  const { commit, reading } = await hub.head();
  const log = invocation.log.child({ commit });
  let round: FleetRecord;
  if (reading.valid) {
    const base = last?.handled ?? (job.type === 'push' ? job.before : undefined);
    const { clusters, refusals } = await survey({ fleet: reading.fleet, commit, base, last, sweep }, hub, {
      ...invocation,
      log,
    });
    const passes = clusters.filter(({ due, pull }) => due && !pull);
    await hub.queue.send(
      passes.map(({ name }) => ({
        ...envelope(job.delivery),
        type: 'pass',
        cluster: name,
        sweep,
        hops: 0,
        idleHops: 0,
      })),
    );
    log.info(`asked for a pass on ${passes.length} of ${count(clusters.length, 'cluster')}`);
    round = {
      version: 1,
      commit,
      at,
      sweep,
      handled: commit,
      name: reading.fleet.name,
      clusters,
      problems: reportProblems([], refusals),
    };
  } else {
    const clusters = (last?.clusters ?? []).map((cluster) => ({ ...cluster, due: false }));
    round = {
      ...last,
      version: 1,
      commit,
      at,
      sweep,
      clusters,
      problems: reportProblems(reading.problems, []),
    };
    log.error("the branch's head is invalid, so nothing is written");
  }
  for (const problem of round.problems) log.error({ clusters: problem.clusters }, describeProblem(problem));
  // Only now: a job that dies before this point is run again in full.
  await record.update(() => ({ ...round, reports }));
  if (reports) await requestReport(hub.queue, log, job.delivery, overtakenBy(commit));
  if (sweep && reading.valid) await tidyStore(hub.store, round.clusters);
}

interface Round {
  readonly fleet: Fleet;
  readonly commit: string;
  /** The commit to compare with, if one is known. */
  readonly base: string | undefined;
  readonly last: FleetRecord | undefined;
  readonly sweep: boolean;
}

async function survey(
  { fleet, commit, base, last, sweep }: Round,
  hub: Hub,
  { log, signal }: Invocation,
): Promise<{ clusters: ListedCluster[]; refusals: Refusal[] }> {
  const baseFleet = lazy(async () => {
    const read = await (base === undefined ? undefined : hub.commits.at(base))?.catch((error: unknown) => {
      log.warn(`every cluster counts as changed: ${explain(error)}`);
    });
    return read?.reading.valid ? read.reading.fleet : undefined;
  });
  const awaited = new Set(last?.clusters.flatMap(({ name, due }) => (due ? [name] : [])));
  // What a cluster was last seen to reach says more than what the old commit wanted of it.
  const needsPass = async (name: string, digest: string): Promise<boolean> => {
    const known = await clusterRecord(hub.store, name).read();
    if (known) return !hasConverged(known, digest);
    if (awaited.has(name)) return true;
    const old = await baseFleet();
    const cluster = old?.clusters.find((candidate) => candidate.name === name);
    const before = old && cluster && (await resolveCluster(old, cluster));
    return !before?.valid || before.desired.set.digest !== digest;
  };

  const [past, origin] = [await hub.pastOf(commit, fleet), await hub.repository.whereabouts()];
  const publisher = new Publisher(hub.store, { past, origin, handled: last?.handled, verify: sweep, log });
  const lastDigests = new Map(last?.clusters.map(({ name, digest }) => [name, digest]));
  const refusals: Refusal[] = [];
  const clusters = await pLimit(16).map(fleet.clusters, async (cluster): Promise<ListedCluster> => {
    // Resolving a large fleet takes seconds, in which Leases must be renewed and webhooks answered.
    await setImmediate();
    signal.throwIfAborted();
    const { name, labels, connection } = cluster;
    const pull = connection.agent !== undefined;
    const resolution = await resolveCluster(fleet, cluster);
    const needsAgent = pull
      ? await publisher.publish(cluster, resolution.valid ? resolution : undefined, lastDigests.get(name))
      : undefined;
    const listed = { name, labels, pull, needsAgent };
    if (!resolution.valid) {
      refusals.push({ cluster: name, problems: resolution.problems });
      return { ...listed, due: false };
    }
    const { digest } = resolution.desired.set;
    return { ...listed, digest, due: (sweep && !listed.pull) || (await needsPass(name, digest)) };
  });
  const pulling = new Set(clusters.flatMap(({ name, pull }) => (pull ? [name] : [])));
  // A cluster that has left the fleet or pull mode loses its token.
  for (const { name, pull } of last?.clusters ?? [])
    if (pull && !pulling.has(name)) await publication(hub.store, name).delete();
  return { clusters, refusals };
}
