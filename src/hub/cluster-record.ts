import * as z from 'zod';

import { agentFactsSchema, VERDICTS } from '../agent/protocol.ts';
import { HISTORY_FORMAT, type ClusterHistory } from '../decide/cluster-history.ts';
import { driftSchema } from '../decide/drift-report.ts';
import { actionSchema, capabilitiesSchema, passResultSchema, type Capabilities } from '../decide/outcome.ts';
import { setLogSchema } from '../decide/set-log.ts';
import { formatDuration } from '../fleet/duration.ts';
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
  /** The same for the copy of its history. */
  history: z.string().optional(),
  /** When the last pass was asked for, and when the one before it ended. */
  asked: z.number().optional(),
  endedBefore: z.number().optional(),
  /** When a pass last converged. */
  succeeded: z.number().optional(),
  /** The last desired set that it converged on, and when and from which commit it first did. */
  reached: z
    .object({ digest: z.string().optional(), commit: z.string().optional(), at: z.number() })
    .optional(),
  /** What has been deployed of late, the last time for each item. */
  changes: z
    .array(
      z.object({
        id: z.string(),
        action: actionSchema,
        chart: z.string().optional(),
        commit: z.string().optional(),
        at: z.number(),
      }),
    )
    .optional(),
});
export type ClusterRecord = z.output<typeof clusterRecordSchema>;

export const CLUSTER_FORMAT: Format<ClusterRecord> = {
  name: "a cluster's record",
  version: 1,
  schema: clusterRecordSchema,
  recovery: REBUILT,
};
export const NO_PASS_YET: ClusterRecord = { version: 1, running: false, drift: {} };

export const recordKeyOf = (cluster: string): string => `clusters/${cluster}/result.json`;

export function clusterRecord(store: Store, cluster: string): StoredRecord<ClusterRecord> {
  return new StoredRecord(store, recordKeyOf(cluster), CLUSTER_FORMAT);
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

/** A copy of the history that the cluster has. */
export function historyRecord(store: Store, cluster: string): StoredRecord<ClusterHistory> {
  return new StoredRecord(store, `clusters/${cluster}/history.json`, HISTORY_FORMAT);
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
