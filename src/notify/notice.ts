import * as z from 'zod';

import { NOTICE_EVENTS } from '../fleet/notifications.ts';

// A notice is what a receiver is told. It is also the body that a plain webhook gets: see docs/notifications.md.

/** What a notice is about. The `id` of a cluster's own trouble is `pass` or `agent`. */
export const topicSchema = z.object({
  type: z.enum(['release', 'config', 'cleanup', 'takeover', 'cluster', 'stage', 'repository']),
  id: z.string(),
});
export type Topic = z.output<typeof topicSchema>;

/** Of the first cluster that had it. */
export const explanationSchema = z.object({
  state: z.string(),
  reason: z.string().optional(),
  next: z.string().optional(),
});

const causeSchema = z.object({
  ...topicSchema.shape,
  ...explanationSchema.shape,
  clusters: z.array(z.string()).readonly(),
  clusterCount: z.int(),
  commit: z.string().optional(),
  commitSubject: z.string().optional(),
});
export type Cause = z.output<typeof causeSchema>;

export const noticeSchema = z.object({
  version: z.literal(1),
  id: z.string(),
  event: z.enum(NOTICE_EVENTS),
  fleet: z.string(),
  at: z.string(),
  summary: z.string(),
  causes: z.array(causeSchema).readonly(),
  causeCount: z.int(),
  /** How many clusters were still being worked on. */
  awaited: z.int(),
});
export type Notice = z.output<typeof noticeSchema>;
