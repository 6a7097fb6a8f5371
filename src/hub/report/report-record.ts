import * as z from 'zod';

import type { Format } from '../../versioned.ts';
import type { Store } from '../ports.ts';
import { REBUILT, StoredRecord } from '../records.ts';

const reportRecordSchema = z.object({
  version: z.literal(1),
  /** The push or sweep that the last survey of all clusters saw, by its time, and when that survey began. */
  round: z.number(),
  surveyed: z.number(),
  /** How many more surveys that round may have without a pause. */
  spare: z.int(),
  /** While a rollout is pending, the place in the fleet's list of the first cluster that it waits for. */
  cursor: z.int().optional(),
  /** The branch's head, whether it has its result, and the digest of the status that the forge has for it. */
  head: z.object({ commit: z.string(), isDecided: z.boolean(), posted: z.string().optional() }).optional(),
  /** Earlier commits that wait for the head's result, oldest first. */
  overtaken: z.array(z.string()),
  /** The digest of the drift issue as the forge has it, or `closed`. */
  issue: z.string().optional(),
  /** Since when each agent that has never reported has been expected. */
  expected: z.array(z.tuple([z.string(), z.number()])),
});
export type ReportRecord = z.output<typeof reportRecordSchema>;

export const REPORT_RECORD_FORMAT: Format<ReportRecord> = {
  name: 'the record of reports',
  version: 1,
  schema: reportRecordSchema,
  recovery: REBUILT,
};
export const NOTHING_REPORTED: ReportRecord = {
  version: 1,
  round: 0,
  surveyed: 0,
  spare: 0,
  overtaken: [],
  expected: [],
};

export function reportRecord(store: Store): StoredRecord<ReportRecord> {
  return new StoredRecord(store, 'report.json', REPORT_RECORD_FORMAT);
}

/** The record once `head` is the branch's head. No commit that may be pending is forgotten. */
export function withHead(record: ReportRecord, head: string, overtaken: string | undefined): ReportRecord {
  const old = record.head;
  const waiting = new Set([...record.overtaken, old?.isDecided ? undefined : old?.commit, overtaken]);
  return {
    ...record,
    head: old?.commit === head ? old : { commit: head, isDecided: false },
    overtaken: [...waiting].flatMap((commit) => (commit === undefined || commit === head ? [] : [commit])),
  };
}
