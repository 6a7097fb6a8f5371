import { sortedBy } from '../collections.ts';
import { buildGraph } from '../decide/graph.ts';
import type { Ledger } from '../decide/ledger.ts';
import { isTrouble, type PassEvent, type PassResult } from '../decide/outcome.ts';
import { endSet } from '../decide/set-log.ts';
import { FermataError, hasCode } from '../errors.ts';
import { OUT_OF_TIME, Waits } from '../execute/waits.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import { requireFlux } from '../flux/flux-api.ts';
import type { Whereabouts } from '../git/repository.ts';
import { sameJson } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import { withHealth } from '../observe/health.ts';
import { Redactor } from '../redactor.ts';
import { beginPass, type Loaded, type PassMode } from './begin-pass.ts';
import { HistoryWriter } from './history-writer.ts';
import { Results } from './results.ts';
import { Lease } from './state/lease.ts';
import { LedgerStore, type ClusterIdentity } from './state/ledger-store.ts';
import { takeFromTools } from './steps/takeover.ts';
import type { Toolbox } from './toolbox.ts';
import { visit } from './visit.ts';
import { walkGraph } from './walk-graph.ts';

export type { Loaded };

export interface PassRequest extends PassMode {
  /** The cluster, and the commit, as they were known when `kube` was connected. */
  readonly target: ClusterIdentity & Pick<DesiredSet, 'connection' | 'suspend' | 'engine'>;
  readonly commit: string | undefined;
  readonly kube: KubeClient;
  /** For a takeover: the cluster from which the other tool manages this one. */
  readonly management?: KubeClient | undefined;
  /** Called once the lock is held, so that a late pass cannot go back to an older commit. */
  readonly load: () => Promise<Loaded>;
  /** Asked while the pass waits: whether `load` would give another commit now. */
  readonly hasNewerCommit?: () => Promise<boolean>;
  /** For Flux, which fetches local charts from git itself. */
  readonly origin: () => Promise<Whereabouts | undefined>;
  readonly tools: Toolbox;
  readonly signal: AbortSignal;
  readonly onEvent: (event: PassEvent) => void;
  /** Is shown the ledger, as the pass leaves it. */
  readonly onLedger?: (ledger: Ledger) => void;
  readonly listsOperations?: boolean;
  /** How long to wait for another pass. By default, as long as it takes. */
  readonly lockWait?: number;
  /** When the pass must have ended. */
  readonly deadline?: { readonly at: number } | undefined;
}

export const FROZEN = 'the cluster has suspend: true, so nothing is written';

type Ending = Pick<PassResult, 'status' | 'reason'>;

/** One pass over one cluster. It never throws: what goes wrong is in the result, without secrets. */
export async function runPass(request: PassRequest): Promise<PassResult> {
  const { target, kube, signal, onEvent, deadline, commit } = request;
  const redactor = new Redactor();
  const showing = { operations: request.listsOperations === true, diffs: request.dryRun === true };
  const results = new Results(redactor, showing, onEvent);
  let loaded: Loaded | undefined;
  const result = (ending: Ending): PassResult => ({
    cluster: target.cluster,
    commit: loaded?.commit,
    digest: loaded?.desired.set.digest,
    ...ending,
    items: sortedBy(results.items, (item) => item.id),
  });
  if (target.suspend) return result({ status: 'skipped', reason: FROZEN });

  let lease: Lease | undefined;
  let history: HistoryWriter | undefined;
  try {
    if (target.engine === 'flux') await requireFlux(kube);
    if (!request.dryRun) {
      // Not even the Lease is written to a cluster that is the wrong one.
      await LedgerStore.open(kube, target);
      const until = Math.min(Date.now() + (request.lockWait ?? Infinity), deadline?.at ?? Infinity);
      const onWait = (holder: string): void =>
        onEvent({ type: 'activity', text: `waiting for the pass of ${holder}` });
      lease = await Lease.acquire(kube, target.fleet, { until, signal, onWait, commit });
    }
    const locked = kube.guarded(() => {
      if (!lease) throw new Error('a dry run tried to write');
      lease.assertHeld();
    });
    const [current, store] = await Promise.all([
      request.load().then((one) => (loaded = one)),
      LedgerStore.open(locked, target),
    ]);
    const { set } = current.desired;
    if (set.suspend) return result({ status: 'skipped', reason: FROZEN });
    if (
      set.fleet !== target.fleet ||
      set.engine !== target.engine ||
      !sameJson(set.connection, target.connection)
    )
      return result({
        status: 'continue',
        reason: "the cluster's connection or engine changed while the pass waited",
      });
    if (lease) lease.commit = current.commit;
    history = lease && new HistoryWriter(locked, store.ledger, results);
    if (lease?.takenOver) await Promise.all([store.fence(lease.holder), history?.catchUp()]);
    const converging = converge(request, lease, { ...current, kube: locked, store, redactor, results });
    return result(await converging.finally(() => request.onLedger?.(store.ledger)));
  } catch (error) {
    const goesOn = hasCode(error, 'locked', 'lock-lost', 'out-of-time');
    return result({ status: goesOn ? 'continue' : 'error', reason: results.reasonOf(error) });
  } finally {
    await history?.close();
    await lease?.release();
  }
}

async function converge(
  request: PassRequest,
  lease: Lease | undefined,
  begun: Loaded & { kube: KubeClient; store: LedgerStore; redactor: Redactor; results: Results },
): Promise<Ending> {
  const { deadline, origin, tools, hasNewerCommit, management } = request;
  const stop = new AbortController();
  const outOfTime = (): void => stop.abort(new FermataError('out-of-time', 'the pass ran out of time'));
  const timer = deadline && setTimeout(outOfTime, deadline.at - Date.now());
  const signal = AbortSignal.any([request.signal, stop.signal, ...(lease ? [lease.signal] : [])]);
  const waits = new Waits({
    signal,
    deadline: deadline?.at,
    now: () => request.kube.transport.now(),
    hasNewerCommit: async () => lease?.isWanted() === true || (await hasNewerCommit?.()) === true,
  });
  try {
    const pass = await beginPass({ ...begun, origin, tools, waits, signal, management, mode: request });
    if (request.takeover && !(await takeFromTools(pass, management)))
      return { status: 'unconverged', reason: 'nothing was taken over, and no other tool was stopped' };
    const { effects, ledger, set } = pass;
    const hasFlux =
      set.engine === 'flux' || Object.values(ledger.releases).some(({ engine }) => engine === 'flux');
    try {
      await walkGraph(buildGraph(set, ledger), (node, obstacle) => {
        signal.throwIfAborted();
        return visit(pass, node, obstacle);
      });
    } catch (error) {
      // What did get done is worth recording, but the error that ended the pass is the one to report.
      if (!hasCode(error, 'unreachable')) await effects.saveLedger().catch(() => undefined);
      throw error;
    }
    const { items } = begun.results;
    if (ledger.sets && effects.areReal) {
      const ended = endSet(ledger.sets, items, request.kube.transport.now());
      ledger.sets = await withHealth(request.kube, ledger, ended, { soak: begun.staging?.soak, signal });
    }
    await effects.saveLedger();
    if (hasFlux && (pass.sweep || lease?.takenOver || items.some((item) => item.action ?? isTrouble(item))))
      await effects.perform({ id: '', timeout: '' }, [{ type: 'flux-tidy' }]);
    if (items.some(({ state }) => state === 'pending'))
      return { status: 'continue', reason: waits.pausedFor ?? OUT_OF_TIME };
    return { status: items.some(isTrouble) ? 'unconverged' : 'converged' };
  } finally {
    clearTimeout(timer);
  }
}
