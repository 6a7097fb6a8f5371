import * as z from 'zod';

import { stageStatusSchema } from '../decide/rollout/types.ts';
import { notificationRule } from '../fleet/notifications.ts';
import type { Format } from '../versioned.ts';
import type { Store } from './ports.ts';
import { REBUILT, StoredRecord } from './records.ts';

const problem = z.object({
  file: z.string(),
  line: z.int().optional(),
  field: z.string().optional(),
  message: z.string(),
  fix: z.string(),
  clusters: z.array(z.string()).readonly(),
});

const fleetRecordSchema = z.object({
  version: z.literal(1),
  /** The branch's head at the last push or sweep, and when that began. */
  commit: z.string(),
  at: z.number(),
  sweep: z.boolean(),
  /** Whether the worker reports to a forge. The agent API has no credentials from which it could tell. */
  reports: z.boolean().optional(),
  /** What is wrong with that commit. One that names no cluster refuses all of it. */
  problems: z.array(problem).readonly(),
  /** The last commit that could be read, and what it says. */
  handled: z.string().optional(),
  name: z.string().optional(),
  clusters: z.array(
    z.object({
      name: z.string(),
      labels: z.record(z.string(), z.string()),
      /** Of its desired set. Absent if the commit is invalid for it. */
      digest: z.string().optional(),
      pull: z.boolean(),
      /** Why an agent of the first release must not get its index. */
      needsAgent: z.string().optional(),
      /** Whether that push or sweep asked for a pass. */
      due: z.boolean(),
      /** Under stages: its own, and the commit that it should be at. */
      stage: z.string().optional(),
      commit: z.string().optional(),
    }),
  ),
  stages: z.array(stageStatusSchema).readonly().optional(),
  notifications: z.array(notificationRule).readonly().optional(),
  /** Present while the branch cannot be read. */
  fetchFailure: z.object({ since: z.number(), reason: z.string() }).optional(),
  /** The last heads of the branch, newest first, and when the hub first heard of each. */
  heads: z
    .array(z.object({ commit: z.string(), subject: z.string(), pushed: z.number() }))
    .readonly()
    .optional(),
});

export type FleetRecord = z.output<typeof fleetRecordSchema>;
export type ListedCluster = FleetRecord['clusters'][number];

export const FLEET_FORMAT: Format<FleetRecord> = {
  name: "the fleet's record",
  version: 1,
  schema: fleetRecordSchema,
  recovery: REBUILT,
};

export function fleetRecord(store: Store): StoredRecord<FleetRecord> {
  return new StoredRecord(store, 'fleet.json', FLEET_FORMAT);
}

const HEADS_KEPT = 200;

type Head = NonNullable<FleetRecord['heads']>[number];

export function headsWith(heads: readonly Head[], head: Head): readonly Head[] {
  if (heads[0]?.commit === head.commit) return heads;
  return [head, ...heads.filter(({ commit }) => commit !== head.commit)].slice(0, HEADS_KEPT);
}

export function subjectOf(fleet: FleetRecord | undefined, commit: string | undefined): string | undefined {
  return fleet?.heads?.find((head) => head.commit === commit)?.subject;
}

/** The first problem that keeps the head from a cluster. */
export function problemOf(
  problems: FleetRecord['problems'],
  cluster: string,
): FleetRecord['problems'][number] | undefined {
  return problems.find(({ clusters }) => clusters.length === 0 || clusters.includes(cluster));
}
