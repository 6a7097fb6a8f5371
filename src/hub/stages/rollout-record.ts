import * as z from 'zod';

import { courseSchema } from '../../decide/rollout/types.ts';
import { stagingSchema } from '../../decide/set-log.ts';
import type { Format } from '../../versioned.ts';
import type { Store } from '../ports.ts';
import { REBUILT, StoredRecord } from '../records.ts';

const assignmentSchema = stagingSchema.extend({
  /** See `Order`. */
  commit: z.string().optional(),
  from: z.array(z.string()),
  /** The contents of the set that it is sent to, if that is a change or a revert. */
  contents: z.string().optional(),
  /** The contents of its own set, if the commit has those too. No pass is needed, so its ledger may name an older one. */
  same: z.string().optional(),
  /** When the pass was asked for that has not answered yet. */
  asked: z.number().optional(),
  /** A digest of what the last pass was asked for, and on what grounds. */
  question: z.string().optional(),
  /** Since when a pull cluster's first report has been awaited. */
  expected: z.number().optional(),
  /** The digest of its desired set, and of what that took from the head. */
  digest: z.string().optional(),
  settings: z.string().optional(),
});
export type Assignment = z.output<typeof assignmentSchema>;

const rolloutRecordSchema = z.object({
  version: z.literal(1),
  /** When the round that wrote it began. The fleet's record has the same time once that round has asked for its passes. */
  round: z.number().optional(),
  /** By stage, and by cluster. */
  courses: z.array(z.tuple([z.string(), courseSchema])),
  assignments: z.array(z.tuple([z.string(), assignmentSchema])),
});
export type RolloutRecord = z.output<typeof rolloutRecordSchema>;

export const ROLLOUT_FORMAT: Format<RolloutRecord> = {
  name: "the rollout's record",
  version: 1,
  schema: rolloutRecordSchema,
  recovery: REBUILT,
};

/** Where the last round sent each cluster. Without it, every cluster stays where it is. */
export function rolloutRecord(store: Store): StoredRecord<RolloutRecord> {
  return new StoredRecord(store, 'rollout.json', ROLLOUT_FORMAT);
}
