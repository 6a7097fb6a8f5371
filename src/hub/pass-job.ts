import type { PassResult } from '../decide/outcome.ts';
import { explain } from '../errors.ts';
import { hasStages } from '../fleet/stages.ts';
import { readCapabilities } from '../observe/capabilities.ts';
import { FROZEN } from '../pass/run-pass.ts';
import { HistoryStore } from '../pass/state/history-store.ts';
import { logEvents, logResult } from '../report/pass-log.ts';
import { runOrderedPass, type Order } from '../stages/ordered-pass.ts';
import { clusterRecord, NO_PASS_YET, type ClusterRecord } from './cluster-record.ts';
import { fleetRecord } from './fleet-record.ts';
import type { Hub, Invocation } from './hub.ts';
import { envelope, type JobOf } from './jobs.ts';
import { clusterIn, mustMakeWay, orderAt } from './order.ts';
import { isWorthTelling, recordPass, type EndedPass } from './record-pass.ts';
import { requestNotices, requestReport } from './request-report.ts';
import { requestAdvance } from './schedule.ts';

/** Long enough for the Lease of a dead pass to run out. A live one is waited for in the queue. */
const LOCK_WAIT = 25_000;
const JUST_NOW = 250;
const MOST_HOPS = 200;
const MOST_IDLE_HOPS = 20;

/** With what the branch's head says about the fleet. */
interface EndedJob extends EndedPass {
  readonly isStaged: boolean;
  readonly notifies: boolean;
}

/** One pass over one cluster, at whatever commit it should have once it holds the lock. */
export async function runPassJob(job: JobOf<'pass'>, hub: Hub, invocation: Invocation): Promise<void> {
  const log = invocation.log.child({ cluster: job.cluster });
  const record = clusterRecord(hub.store, job.cluster);
  const known = await record.read();
  const report = async (isNews: boolean): Promise<void> => {
    // A commit's status waits for every pass of its push, whatever they find.
    if (hub.forge && (isNews || !job.sweep)) await requestReport(hub.queue, log, job.delivery);
  };
  if (known && covers(known, job)) {
    log.debug('a later pass has covered it');
    if (!job.sweep && (await fleetRecord(hub.store).read())?.stages)
      return requestAdvance(hub.queue, job.delivery);
    return report(false);
  }

  // A push that comes while this pass works towards an older commit must not take the cluster for converged.
  await record.update((current = NO_PASS_YET) => ({ ...current, running: true }));
  const ended = await pass(job, hub, { ...invocation, log }, known);
  if (!ended) return record.delete();

  let { result } = ended;
  // The hub is being stopped, which is no failure of the cluster's. It sweeps when it is back.
  if (result.status === 'error' && invocation.signal.aborted) result = { ...result, status: 'continue' };
  if (result.status === 'continue') {
    const idleHops = result.items.some((item) => item.action) ? 0 : job.idleHops + 1;
    if (job.hops < MOST_HOPS && idleHops <= MOST_IDLE_HOPS) {
      await hub.queue.send([
        { ...job, ...envelope(job.delivery), head: undefined, hops: job.hops + 1, idleHops },
      ]);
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
  const isNews = await recordPass(hub.store, { ...ended, result, asked: job.queued });
  if (ended.notifies && (isNews || isWorthTelling(result)))
    await requestNotices(hub.queue, log, job.delivery);
  if (!ended.isStaged) return report(isNews);
  // That round asks for the report.
  if (result.status !== 'continue' && (isNews || !job.sweep)) await requestAdvance(hub.queue, job.delivery);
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
): Promise<EndedJob | undefined> {
  const { cluster: name, sweep } = job;
  // This only says how to connect. The git server is asked again once the lock is held.
  const justSeen = Date.now() - job.queued < JUST_NOW ? job.head : undefined;
  let began = justSeen === undefined ? Date.now() : job.queued;
  let head = await (justSeen === undefined ? hub.head() : hub.commits.at(justSeen));
  const isStaged = (): boolean => head.reading.valid && hasStages(head.reading.fleet);
  const ended = (result: PassResult, more: Partial<EndedPass> = {}): EndedJob => ({
    sweep,
    began,
    isStaged: isStaged(),
    notifies: head.reading.valid && head.reading.fleet.spec.notifications.length > 0,
    // A pass that could not even read the ledger has failed this commit all the same.
    result: more.sets ? result : { ...result, commit: result.commit ?? head.commit },
    ...more,
  });
  if (head.reading.valid && !clusterIn(head, name)) return undefined;

  try {
    let order = await orderAt(hub, head, name);
    const target = (await order.load(head.commit)).desired.set;
    if (target.suspend)
      return ended({ cluster: name, status: 'skipped', reason: FROZEN, digest: target.digest, items: [] });
    const reorder = async (): Promise<Order> => {
      began = Date.now();
      const newest = await hub.head();
      const isSame = newest.commit === head.commit && !isStaged();
      head = newest;
      return (order = isSame ? order : await orderAt(hub, head, name));
    };
    // The store tells of a push, so that a hundred waiting passes do not poll the git server. A head that cannot
    // be applied is no reason to stop waiting.
    let checked: number | undefined;
    const hasNewerCommit = async (): Promise<boolean> => {
      const round = await fleetRecord(hub.store).read();
      const sent = round?.clusters.find((cluster) => cluster.name === name)?.commit ?? round?.commit;
      if (!round || round.at === checked || (round.commit === head.commit && sent === order.commit))
        return false;
      const isNewer = await mustMakeWay(order, orderAt(hub, await hub.head(), name)).catch(() => false);
      if (!isNewer) checked = round.at;
      return isNewer;
    };
    return await hub.connector(log, signal).using(target, async (kube) => {
      const request = {
        target,
        kube,
        hasNewerCommit,
        origin: () => hub.repository.whereabouts(),
        tools: hub.tools,
        signal,
        onEvent: logEvents(() => log.child({ commit: order.commit ?? head.commit })),
        sweep,
        deadline,
        lockWait: LOCK_WAIT,
      };
      const { result, sets } = await runOrderedPass(request, order, reorder);
      const mayDiffer = sweep || !known?.capabilities || result.items.some((item) => item.action);
      const isReached = result.status === 'converged' || result.status === 'unconverged';
      const [capabilities, history] = await Promise.all([
        isReached && mayDiffer ? readCapabilities(kube) : undefined,
        sets && new HistoryStore(kube, target.fleet).copy(),
      ]);
      return ended(result, { sets, capabilities, history });
    });
  } catch (error) {
    return ended({ cluster: name, status: 'error', reason: explain(error).slice(0, 4000), items: [] });
  }
}
