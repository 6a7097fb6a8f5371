import type { AgentFacts } from '../agent/protocol.ts';
import type { HistoryEntry } from '../decide/cluster-history.ts';
import { isTrouble, type Action, type Capabilities, type PassResult } from '../decide/outcome.ts';
import type { SetLog } from '../decide/set-log.ts';
import { digestOf, sameJson } from '../json.ts';
import {
  capabilitiesRecord,
  clusterRecord,
  historyRecord,
  lastSeen,
  MISSED_REPORTS,
  NO_PASS_YET,
  type ClusterRecord,
} from './cluster-record.ts';
import type { Store } from './ports.ts';

// What the end of a pass changes in its cluster's record.

export interface EndedPass {
  readonly result: PassResult;
  readonly sweep: boolean;
  /** When it read the branch's head. */
  readonly began: number;
  /** When it was asked for, if that was earlier. */
  readonly asked?: number | undefined;
  readonly nextWithin?: number | undefined;
  readonly capabilities?: Capabilities | undefined;
  readonly history?: readonly HistoryEntry[] | undefined;
  readonly agent?: AgentFacts | undefined;
  readonly sets?: SetLog | undefined;
}

/** Says whether the pass changed anything that a commit's status, the drift issue or a rollout goes by. */
export async function recordPass(store: Store, ended: EndedPass): Promise<boolean> {
  const { capabilities, history, result } = ended;
  const record = clusterRecord(store, result.cluster);
  const known = (capabilities ?? history) && (await record.read());
  if (capabilities && known?.capabilities !== digestOf(capabilities))
    await capabilitiesRecord(store, result.cluster).update(() => ({ version: 1, ...capabilities }));
  // The result matters more than the copy, which the next pass then writes.
  const isCopied =
    history &&
    known?.history !== digestOf(history) &&
    (await historyRecord(store, result.cluster)
      .update(() => ({ version: 1, entries: history }))
      .then(
        () => true,
        () => false,
      ));
  let news = false;
  await record.update((current = NO_PASS_YET) => {
    const next = withPass(current, isCopied ? ended : { ...ended, history: undefined }, Date.now());
    news = isNews(current, next);
    return next;
  });
  return news;
}

/** Whether a pass may have left something to notify of that is no news to the forge. */
export function isWorthTelling({ status, items }: PassResult): boolean {
  return status === 'error' || items.some((item) => item.action);
}

export function isNews(before: ClusterRecord, after: ClusterRecord): boolean {
  const shown = ({ result, drift, swept, sets }: ClusterRecord): unknown[] => [
    result?.status,
    result?.digest,
    // A failure belongs to its commit, while convergence holds for every commit that wants the same.
    result?.status === 'error' || result?.status === 'unconverged' ? result.commit : undefined,
    result?.items.filter(isTrouble).map(({ id, state, definition }) => [id, state, definition]),
    drift,
    swept === undefined,
    sets?.slice(0, 1).map(({ contents, state, soaked, setAside }) => [contents, state, soaked, setAside]),
  ];
  const silence = (after.ended ?? 0) - (before.ended ?? 0);
  const wasStale = silence > MISSED_REPORTS * (before.nextWithin ?? Infinity);
  return wasStale || !sameJson(shown(before), shown(after));
}

export function withPass(
  record: ClusterRecord,
  { result, sweep, began, asked = began, nextWithin, capabilities, history, agent, sets }: EndedPass,
  now: number,
): ClusterRecord {
  const isConverged = result.status === 'converged';
  const isNewSet = record.reached?.digest !== result.digest && record.reached?.commit !== result.commit;
  const isWhole = isConverged || result.status === 'unconverged';
  // Only a sweep that looked at an item can say that its drift has gone, or a write that replaced its objects.
  const visited = new Map(result.items.map((item) => [item.id, item]));
  const still = Object.entries(record.drift).filter(([id]) => {
    const item = visited.get(id);
    return item ? !item.action && !(sweep && (item.state === 'ready' || item.state === 'drifted')) : !isWhole;
  });
  const found = result.items.flatMap(({ id, drift = [] }) => {
    const left = drift.filter((one) => !one.repaired);
    return left.length > 0 ? [[id, left] as const] : [];
  });
  return {
    ...record,
    running: false,
    passed: began,
    swept: sweep ? began : record.swept,
    ended: now,
    seen: result.items.length > 0 || isWhole ? now : lastSeen(record),
    agent: agent && { ...agent, marks: agent.marks ?? record.agent?.marks },
    nextWithin,
    sets: sets ?? record.sets,
    isUnreached: (result.status === 'error' && !sets) || undefined,
    result: {
      ...result,
      items: isWhole || result.items.length > 0 ? result.items : (record.result?.items ?? []),
    },
    drift: Object.fromEntries([...still, ...found]),
    capabilities: capabilities ? digestOf(capabilities) : record.capabilities,
    history: history ? digestOf(history) : record.history,
    ...(record.result?.status !== 'continue' && { asked, endedBefore: record.ended }),
    succeeded: isConverged ? now : record.succeeded,
    reached:
      isConverged && isNewSet ? { digest: result.digest, commit: result.commit, at: now } : record.reached,
    changes: withChanges(record, result, now),
  };
}

const DEPLOYING: readonly Action[] = ['install', 'upgrade', 'apply', 'uninstall', 'prune'];
/** They only have to last until they are told. */
const CHANGES_KEPT_FOR = 3_600_000;

function withChanges(
  { changes = [] }: ClusterRecord,
  { items, commit }: PassResult,
  at: number,
): ClusterRecord['changes'] {
  const fresh = items.flatMap(({ id, action, chart, ...item }) =>
    action && DEPLOYING.includes(action) && !isTrouble(item) ? { id, action, chart, commit, at } : [],
  );
  const kept = changes.filter(
    (old) => at - old.at < CHANGES_KEPT_FOR && !fresh.some(({ id }) => id === old.id),
  );
  return kept.length + fresh.length > 0 ? [...kept, ...fresh] : undefined;
}
