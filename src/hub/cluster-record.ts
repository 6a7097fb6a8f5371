import * as z from 'zod';

import { agentFactsSchema, VERDICTS, type AgentFacts } from '../agent/protocol.ts';
import { driftSchema } from '../decide/drift-report.ts';
import {
  capabilitiesSchema,
  isTrouble,
  passResultSchema,
  type Capabilities,
  type PassResult,
} from '../decide/outcome.ts';
import { setLogSchema, type SetLog } from '../decide/set-log.ts';
import { formatDuration } from '../fleet/duration.ts';
import { digestOf, sameJson } from '../json.ts';
import type { Format } from '../versioned.ts';
import type { Store } from './ports.ts';
import { REBUILT, StoredRecord } from './records.ts';

const clusterRecordSchema = z.object({
  version: z.literal(1),
  /** A pass has begun and not ended. It may be working towards any commit. */
  running: z.boolean(),
  /** When the last pass that ended, and the last sweep, read the branch's head. */
  passed: z.number().optional(),
  swept: z.number().optional(),
  /** When that pass ended, or its agent last reported. */
  ended: z.number().optional(),
  /** When a pass last got to look at the cluster. */
  seen: z.number().optional(),
  /** What its agent can do beyond the first release's, and the marks in its ledger. */
  agent: agentFactsSchema.optional(),
  /** For a pull cluster, how soon its agent said that it would report again. */
  nextWithin: z.number().optional(),
  result: passResultSchema.optional(),
  /** A copy of its ledger's log of sets, and whether the last pass failed before it could read that. */
  sets: setLogSchema.optional(),
  isUnreached: z.boolean().optional(),
  /** What the last sweep left, by release or config entry. */
  drift: z.record(z.string(), z.array(driftSchema)),
  /** The digest of its capabilities, which have a record of their own. */
  capabilities: z.string().optional(),
});
export type ClusterRecord = z.output<typeof clusterRecordSchema>;

export const CLUSTER_FORMAT: Format<ClusterRecord> = {
  name: "a cluster's record",
  version: 1,
  schema: clusterRecordSchema,
  recovery: REBUILT,
};
export const NO_PASS_YET: ClusterRecord = { version: 1, running: false, drift: {} };

export function clusterRecord(store: Store, cluster: string): StoredRecord<ClusterRecord> {
  return new StoredRecord(store, `clusters/${cluster}/result.json`, CLUSTER_FORMAT);
}

export const CAPABILITIES_FORMAT: Format<Capabilities & { version: 1 }> = {
  name: "a cluster's capabilities",
  version: 1,
  schema: capabilitiesSchema.extend({ version: z.literal(1) }),
  recovery: REBUILT,
};

export function capabilitiesRecord(
  store: Store,
  cluster: string,
): StoredRecord<Capabilities & { version: 1 }> {
  return new StoredRecord(store, `clusters/${cluster}/capabilities.json`, CAPABILITIES_FORMAT);
}

/** An earlier hub noted only when a pass ended. */
export function lastSeen({ seen, ended, result }: ClusterRecord): number | undefined {
  return seen ?? (result?.status === 'converged' || result?.status === 'unconverged' ? ended : undefined);
}

/** Whether the cluster is known to have all that a desired set asks for. */
export function hasConverged(record: ClusterRecord, digest: string): boolean {
  const { running, result } = record;
  return (
    !running && result?.digest === digest && (result.status === 'converged' || result.status === 'skipped')
  );
}

export interface EndedPass {
  readonly result: PassResult;
  readonly sweep: boolean;
  /** When it read the branch's head. */
  readonly began: number;
  readonly nextWithin?: number | undefined;
  readonly capabilities?: Capabilities | undefined;
  readonly agent?: AgentFacts | undefined;
  readonly sets?: SetLog | undefined;
}

/** Says whether the pass changed anything that a commit's status, the drift issue or a rollout goes by. */
export async function recordPass(store: Store, ended: EndedPass): Promise<boolean> {
  const { capabilities, result } = ended;
  const record = clusterRecord(store, result.cluster);
  if (capabilities && (await record.read())?.capabilities !== digestOf(capabilities)) {
    await capabilitiesRecord(store, result.cluster).update(() => ({ version: 1, ...capabilities }));
  }
  let news = false;
  await record.update((current = NO_PASS_YET) => {
    const next = withPass(current, ended, Date.now());
    news = isNews(current, next);
    return next;
  });
  return news;
}

/** An agent is stale once it has missed this many reports. */
export const MISSED_REPORTS = 3;

/** Why a pull cluster's last report can no longer be trusted. */
export function staleness(
  record: ClusterRecord | undefined,
  sweepInterval: number,
  now: number,
): string | undefined {
  if (record?.ended === undefined) return 'its agent has not reported yet';
  const silence = now - record.ended;
  if (silence <= MISSED_REPORTS * (record.nextWithin ?? sweepInterval)) return undefined;
  return `stale: its agent has been silent for ${inSeconds(silence)}`;
}

export function inSeconds(milliseconds: number): string {
  return formatDuration(Math.round(milliseconds / 1000) * 1000);
}

/** Whether the cluster's agent, by its last report, knows that format of the index. */
export function takesIndex(record: ClusterRecord | undefined, version: number): boolean {
  // Only an agent says when it will report next. Any other record is from before the cluster was in pull mode.
  return (
    version === 1 || record?.nextWithin === undefined || record.agent?.features.includes(VERDICTS) === true
  );
}

export function isNews(before: ClusterRecord, after: ClusterRecord): boolean {
  const shown = ({ result, drift, swept, sets }: ClusterRecord): unknown[] => [
    result?.status,
    result?.digest,
    // A failure belongs to its commit, while convergence holds for every commit that wants the same.
    result?.status === 'error' || result?.status === 'unconverged' ? result.commit : undefined,
    result?.items.filter(isTrouble).map(({ id, state }) => [id, state]),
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
  { result, sweep, began, nextWithin, capabilities, agent, sets }: EndedPass,
  now: number,
): ClusterRecord {
  const isWhole = result.status === 'converged' || result.status === 'unconverged';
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
  };
}
