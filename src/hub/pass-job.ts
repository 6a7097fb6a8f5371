import type { PassResult } from '../decide/outcome.ts';
import { explain, FermataError } from '../errors.ts';
import type { Cluster } from '../fleet/load-fleet.ts';
import { describeProblem } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import type { Commit } from '../lineage/commits.ts';
import { GitLineage } from '../lineage/git-lineage.ts';
import { readCapabilities } from '../observe/capabilities.ts';
import { FROZEN, runPass, type Loaded } from '../pass/run-pass.ts';
import { logEvents, logResult } from '../report/pass-log.ts';
import {
  clusterRecord,
  NO_PASS_YET,
  recordPass,
  type ClusterRecord,
  type EndedPass,
} from './cluster-record.ts';
import { fleetRecord } from './fleet-record.ts';
import type { Hub, Invocation } from './hub.ts';
import { envelope, type JobOf } from './jobs.ts';
import { requestReport } from './report/request-report.ts';

/** Long enough for the Lease of a dead pass to run out. A live one is waited for in the queue. */
const LOCK_WAIT = 25_000;
const MOST_HOPS = 200;
const MOST_IDLE_HOPS = 20;

/** One pass over one cluster, at whatever the branch's head is once it holds the lock. */
export async function runPassJob(job: JobOf<'pass'>, hub: Hub, invocation: Invocation): Promise<void> {
  const log = invocation.log.child({ cluster: job.cluster });
  const record = clusterRecord(hub.store, job.cluster);
  const known = await record.read();
  const report = async (isNews: boolean): Promise<void> => {
    // A commit's status waits for every pass of its push, whatever they find.
    if (hub.github && (isNews || !job.sweep)) await requestReport(hub.queue, log, job.delivery);
  };
  if (known && covers(known, job)) {
    log.debug('a later pass has covered it');
    return report(false);
  }

  // A push that comes while this pass works towards an older commit must not take the cluster for converged.
  await record.update((current = NO_PASS_YET) => ({ ...current, running: true }));
  const ended = await pass(job, hub, { ...invocation, log }, known);
  if (!ended) return record.delete();

  let { result } = ended;
  if (result.status === 'continue') {
    const idleHops = result.items.some((item) => item.action) ? 0 : job.idleHops + 1;
    if (job.hops < MOST_HOPS && idleHops <= MOST_IDLE_HOPS) {
      await hub.queue.send([{ ...job, ...envelope(job.delivery), hops: job.hops + 1, idleHops }]);
    } else {
      result = {
        ...result,
        status: 'error',
        reason: `${result.reason ?? ''}; given up after ${job.hops + 1} passes, until the next sweep`,
      };
    }
  }
  logResult(log, result);
  invocation.onPass?.(result);
  await report(await recordPass(hub.store, { ...ended, result }));
}

/** This is what keeps bursts and sweeps from piling up behind a slow cluster. */
function covers({ running, result, passed = 0, swept = 0 }: ClusterRecord, job: JobOf<'pass'>): boolean {
  return !running && result?.status !== 'continue' && (job.sweep ? swept : passed) > job.queued;
}

/** Nothing if the cluster is no longer the hub's to reach. */
async function pass(
  job: JobOf<'pass'>,
  hub: Hub,
  { log, signal, deadline }: Invocation,
  known: ClusterRecord | undefined,
): Promise<EndedPass | undefined> {
  const { cluster: name, sweep } = job;
  let began = Date.now();
  let head = await hub.head();
  const without = (status: PassResult['status'], reason: string, digest?: string): EndedPass => ({
    sweep,
    began,
    result: { cluster: name, commit: head.commit, digest, status, reason, items: [] },
  });
  if (head.reading.valid && !clusterIn(head, name)) return undefined;

  try {
    let loaded = await resolveAt(hub, head, name);
    const target = loaded.desired.set;
    if (target.suspend) return without('skipped', FROZEN, target.digest);
    const load = async (): Promise<Loaded> => {
      began = Date.now();
      head = await hub.head();
      if (head.commit !== loaded.commit) loaded = await resolveAt(hub, head, name);
      return loaded;
    };
    // The store tells of a push, so that a hundred waiting passes do not poll the git server. A head that cannot
    // be applied is no reason to stop waiting.
    let checked = began;
    const hasNewerCommit = async (): Promise<boolean> => {
      const round = await fleetRecord(hub.store).read();
      if (!round || round.at <= checked || round.commit === loaded.commit) return false;
      const newest = await hub.head();
      const isNewer = await resolveAt(hub, newest, name).then(
        ({ commit }) => commit !== loaded.commit,
        () => false,
      );
      if (!isNewer) checked = round.at;
      return isNewer;
    };
    const onEvent = logEvents(() => log.child({ commit: head.commit }));
    return await hub.connector(log, signal).using(target, async (kube) => {
      const result = await runPass({
        target,
        kube,
        commit: loaded.commit,
        load,
        hasNewerCommit,
        origin: () => hub.repository.whereabouts(),
        tools: hub.tools,
        signal,
        onEvent,
        sweep,
        deadline,
        lockWait: LOCK_WAIT,
      });
      const mayDiffer = sweep || !known?.capabilities || result.items.some((item) => item.action);
      const isReached = result.status === 'converged' || result.status === 'unconverged';
      return {
        // A pass that could not even take the lock has failed this commit all the same.
        result: { ...result, commit: result.commit ?? head.commit },
        sweep,
        began,
        capabilities: isReached && mayDiffer ? await readCapabilities(kube) : undefined,
      };
    });
  } catch (error) {
    return without('error', explain(error).slice(0, 4000));
  }
}

function clusterIn({ reading }: Commit, name: string): Cluster | undefined {
  return reading.valid
    ? reading.fleet.clusters.find((cluster) => cluster.name === name && !cluster.connection.agent)
    : undefined;
}

async function resolveAt(hub: Hub, head: Commit, name: string): Promise<Loaded> {
  const { commit, reading } = head;
  const cluster = clusterIn(head, name);
  const resolution = !reading.valid ? reading : cluster && (await resolveCluster(reading.fleet, cluster));
  if (resolution?.valid && reading.valid && cluster) {
    const lineage = new GitLineage(await hub.pastOf(commit, reading.fleet), cluster, resolution.listing);
    return { desired: resolution.desired, commit, lineage };
  }
  const why =
    resolution?.valid === false
      ? resolution.problems.slice(0, 3).map(describeProblem).join(' ')
      : 'it no longer has this cluster';
  throw new FermataError('invalid-repository', `commit ${commit.slice(0, 7)} is not applied: ${why}`);
}
