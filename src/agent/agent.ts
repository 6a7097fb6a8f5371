import { poll, sleep } from '../async.ts';
import type { Ledger } from '../decide/ledger.ts';
import type { PassEvent, PassResult } from '../decide/outcome.ts';
import { marksIn } from '../decide/relist.ts';
import { soakEnd } from '../decide/set-log.ts';
import { explain } from '../errors.ts';
import { KubeClient } from '../kube/client.ts';
import type { Transport } from '../kube/transport.ts';
import type { Logger } from '../log.ts';
import { readCapabilities } from '../observe/capabilities.ts';
import { runPass, type Loaded } from '../pass/run-pass.ts';
import { setsAfter } from '../pass/sets.ts';
import { HistoryStore } from '../pass/state/history-store.ts';
import { LedgerStore } from '../pass/state/ledger-store.ts';
import type { Toolbox } from '../pass/toolbox.ts';
import { logEvents, logResult } from '../report/pass-log.ts';
import type { HubClient } from './hub-client.ts';
import type { HubSource } from './hub-source.ts';
import { FEATURES, LARGEST_REPORT, type AgentReport, type Index } from './protocol.ts';
import { afterFailure, afterPass, dueWork, pauseBefore, START, type Pace } from './rhythm.ts';

export interface Agent {
  readonly client: HubClient;
  readonly source: HubSource;
  /** New connections to its cluster, for one pass. */
  readonly connect: () => Transport;
  readonly tools: Toolbox;
  readonly pace: Pace;
  readonly signal: AbortSignal;
}

export interface AgentPass {
  /** Of the index that the pass read under the lock. */
  readonly digest: string | undefined;
  readonly report: AgentReport;
  /** When the cluster's health has to be looked at again. */
  readonly soakEnd: number | undefined;
}

/** A fix may be on its way, so a pass that waits asks the hub at least this often. */
const POLL_WHILE_WAITING = 5000;
const VERDICT_WAIT = 10_000;
const CACHE_BYTES = 256 * 1024 * 1024;

/** The same pass as everywhere else, with the hub in place of git. */
export async function passOnce(
  agent: Agent,
  first: Index,
  sweep: boolean,
  onEvent: (event: PassEvent) => void,
): Promise<AgentPass> {
  const { source, tools, signal, pace } = agent;
  let current: { index: Index; digest?: string } = { index: first };
  let loaded = source.loaded(first);
  const load = async (): Promise<Loaded> => {
    current = await source.index();
    polled = { at: Date.now(), digest: current.digest };
    return (loaded = source.loaded(current.index));
  };
  let ledger: Ledger | undefined;
  const onLedger = (left: Ledger): void => void (ledger = left);
  const origin = (): Promise<Index['origin']> => Promise.resolve(current.index.origin);
  let polled = { at: Date.now(), digest: current.digest };
  const hasNewerCommit = async (): Promise<boolean> => {
    if (Date.now() - polled.at >= Math.min(pace.poll, POLL_WHILE_WAITING))
      polled = { at: Date.now(), digest: (await source.index()).digest };
    return polled.digest !== current.digest;
  };
  const kube = new KubeClient(agent.connect());
  try {
    const request = { kube, load, hasNewerCommit, origin, tools, signal, onEvent, onLedger, sweep };
    let passed = await runPass({ ...request, target: first.set, commit: first.commit });
    while (passed.status === 'continue' && (await hasNewerCommit().catch(() => false))) {
      const { index, digest } = (current = await source.index());
      polled = { at: Date.now(), digest };
      passed = await runPass({ ...request, target: index.set, commit: index.commit });
    }
    const { commit, set, staging, isProbe } = current.index;
    let result: PassResult = { ...passed, commit, digest: set.digest };
    if (isProbe) {
      try {
        ({ ledger } = await LedgerStore.open(kube, set));
        result = {
          ...result,
          commit: ledger.commit,
          reason: 'it waits for the hub to give it a commit of its stage',
        };
      } catch (error) {
        result = { ...result, status: 'error', reason: explain(error) };
      }
    }
    const sets = setsAfter(result, ledger, kube);
    const isReached = result.status === 'converged' || result.status === 'unconverged';
    const capabilities = isReached ? await readCapabilities(kube) : undefined;
    await Promise.all([source.trim(current.index), tools.charts.trim(CACHE_BYTES)]);
    return {
      digest: current.digest,
      soakEnd: sets && soakEnd(sets, staging?.soak),
      report: {
        version: 1,
        result,
        sweep,
        nextWithin: pace.sweep,
        capabilities,
        history: ledger && (await new HistoryStore(kube, set.fleet).copy()),
        agent: { features: FEATURES, marks: ledger && marksIn(ledger) },
        sets,
        needsVerdict: loaded.lineage.lacksVerdict || undefined,
      },
    };
  } finally {
    kube.transport.close();
  }
}

/** For an agent that runs once. If it lacked a commit, or a removal its verdict, the report brings that within moments. */
export async function passAndReport(
  agent: Agent,
  first: Index,
  sweep: boolean,
  onEvent: (event: PassEvent) => void,
): Promise<{ result: PassResult; delivered: Promise<void> }> {
  const pass = await passOnce(agent, first, sweep, onEvent);
  let { report } = pass;
  let delivered = sendReport(agent, report);
  try {
    await delivered;
    if (first.isProbe ?? (report.needsVerdict && first.verdicts)) {
      const limits = { until: Date.now() + VERDICT_WAIT, signal: agent.signal };
      const isAnswer = (next: { index: Index; digest: string }): boolean =>
        !next.index.isProbe && next.digest !== pass.digest;
      const { index, digest } = await poll(() => agent.source.index(), isAnswer, limits);
      if (isAnswer({ index, digest })) {
        ({ report } = await passOnce(agent, index, sweep, onEvent));
        await (delivered = sendReport(agent, report));
      }
    }
  } catch {
    // The pass has its result all the same. The caller learns from `delivered` whether the hub has it too.
  }
  return { result: report.result, delivered };
}

function sendReport({ client }: Agent, report: AgentReport): Promise<void> {
  const sizeOf = (value: object): number => Buffer.byteLength(JSON.stringify(value));
  const short =
    sizeOf(report.result) <= LARGEST_REPORT / 2 ? report : { ...report, result: abridged(report.result) };
  // The hub can do without the cluster's API versions and its history, but not without the result.
  const sent =
    sizeOf(short) <= LARGEST_REPORT ? short : { ...short, capabilities: undefined, history: undefined };
  return client.post(`/clusters/${report.result.cluster}/report`, sent);
}

function abridged(result: PassResult): PassResult {
  const items = result.items.map((item) => ({
    ...item,
    reason: item.reason?.slice(0, 300),
    notes: undefined,
    drift: item.drift
      ?.slice(0, 3)
      .map((drift) => ({ ...drift, fields: drift.fields.slice(0, 3), detail: drift.detail?.slice(0, 200) })),
  }));
  return { ...result, items };
}

/** Polls until it is stopped. A report that cannot be delivered is kept, and sent when the hub is back. */
export async function runAgent(agent: Agent, sweeps: boolean, log: Logger): Promise<void> {
  const { signal, pace } = agent;
  let state = START;
  let unsent: AgentReport | undefined;
  while (!signal.aborted) {
    try {
      const { index, digest } = await agent.source.index();
      const work = dueWork(state, digest, pace, Date.now());
      if (work) {
        const pass = await passOnce(
          agent,
          index,
          sweeps && work === 'sweep',
          logEvents(() => log.child({ commit: index.commit })),
        );
        logResult(log, pass.report.result);
        state = afterPass(
          state,
          { work, digest: pass.digest ?? digest, status: pass.report.result.status, soakEnd: pass.soakEnd },
          pace,
          Date.now(),
        );
        unsent = pass.report;
      }
      if (unsent) await sendReport(agent, unsent);
      unsent = undefined;
      state = { ...state, failures: 0 };
    } catch (error) {
      if (error !== signal.reason) log.warn(explain(error));
      state = afterFailure(state);
    }
    await sleep(pauseBefore(state, pace, Math.random()), signal).catch(() => undefined);
  }
}
