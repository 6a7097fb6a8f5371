import * as z from 'zod';

import type { Format } from '../versioned.ts';
import { explanationSchema, noticeSchema, topicSchema } from './notice.ts';

// What each receiver has been told, and is yet to be. Times are in milliseconds.

export const kindSchema = topicSchema.extend({
  event: z.enum(['failed', 'held', 'halted', 'drifted']),
  /** Drift that a sweep has already repaired. Its end is no news. */
  isRepaired: z.boolean().optional(),
});
export type TroubleKind = z.output<typeof kindSchema>;

/** `state` is `recovered`, or says how the release has gone. */
const endingSchema = z.object({ state: z.string(), commit: z.string().optional() });
export type Ending = z.output<typeof endingSchema>;

/** A cluster that has the trouble, or whose recovery is yet to be told. */
const memberSchema = z.object({
  cluster: z.string(),
  fingerprint: z.string().optional(),
  ending: endingSchema.optional(),
});
export type Member = z.output<typeof memberSchema>;

/** One kind of trouble, on all the clusters that got it together. */
const incidentSchema = kindSchema.extend({
  commit: z.string().optional(),
  /** When the pass was asked for that first found it. */
  since: z.number(),
  /** A digest of its reason, without what differs from cluster to cluster. */
  gist: z.string(),
  /** Its message said that other clusters had not finished yet. */
  expectsMore: z.boolean().optional(),
  members: z.array(memberSchema).readonly(),
  /** Present until it is told: what to say, and when it was first seen. */
  untold: explanationSchema.extend({ at: z.number() }).optional(),
  /** Of the first member that has recovered: when that was seen, and when its pass was asked for. */
  recovery: z.object({ at: z.number(), since: z.number() }).optional(),
});
export type Incident = z.output<typeof incidentSchema>;

const mailboxSchema = z.object({
  receiver: z.string(),
  incidents: z.array(incidentSchema).readonly(),
  /** Changes up to this time have been told as `deployed`. */
  deployedUntil: z.number().optional(),
  /** Oldest first. */
  outbox: z.array(noticeSchema).readonly(),
  /** Of the first notice in the outbox. */
  failure: z
    .object({ tries: z.int(), refusals: z.int().optional(), reason: z.string(), retryAt: z.number() })
    .optional(),
});
export type Mailbox = z.output<typeof mailboxSchema>;

const memorySchema = z.object({
  version: z.literal(1),
  /** When the look at the fleet began from which this comes. */
  surveyed: z.number(),
  mailboxes: z.array(mailboxSchema).readonly(),
});
export type NoticeMemory = z.output<typeof memorySchema>;

export const NOTICES_FORMAT: Format<NoticeMemory> = {
  name: 'the record of notifications',
  version: 1,
  schema: memorySchema,
  recovery: 'Delete it. What is still wrong is then told once more.',
};
