import * as z from 'zod';

import { commitHash } from '../forges/events.ts';
import type { Format } from '../versioned.ts';

// A job holds identifiers only. It is a hint to look: what is true is read when it runs.

const common = {
  version: z.literal(1),
  /** The id of the webhook delivery or the sweep that led to it, for the log. */
  delivery: z.string().max(100),
  /** When it was sent, in milliseconds. Work that began later has made it needless. */
  queued: z.number(),
};

const jobSchema = z.discriminatedUnion('type', [
  z.object({
    ...common,
    type: z.literal('push'),
    before: commitHash.optional(),
    after: commitHash.optional(),
  }),
  z.object({ ...common, type: z.literal('sweep') }),
  /** A pass or a soak has ended, so a staged rollout may be able to go on. */
  z.object({ ...common, type: z.literal('advance') }),
  z.object({
    ...common,
    type: z.literal('pass'),
    cluster: z.string().regex(/^\w[-\w.]{0,62}$/),
    sweep: z.boolean(),
    /** The branch's head when it was sent. A sweep is in no hurry, and looks for itself. */
    head: commitHash.optional(),
    /** How many passes it continues, and how many of the last ones got nothing done. */
    hops: z.int(),
    idleHops: z.int(),
  }),
  /** The number of a pull request, or the commit of a merge group. */
  z.object({ ...common, type: z.literal('plan'), subject: z.union([z.int().positive(), commitHash]) }),
  /** An App was asked to check a commit again. `pulls` are the requests that the forge named with it. */
  z.object({
    ...common,
    type: z.literal('recheck'),
    commit: commitHash,
    appId: z.int(),
    pulls: z.array(z.int().positive()),
  }),
  /** `overtaken` is a commit that was pushed, and was no longer the head when the hub looked. */
  z.object({ ...common, type: z.literal('report'), overtaken: commitHash.optional() }),
  z.object({ ...common, type: z.literal('notify') }),
]);

export type Job = z.output<typeof jobSchema>;
export type JobOf<Type extends Job['type']> = Extract<Job, { type: Type }>;

export const JOB_FORMAT: Format<Job> = {
  name: 'the queue message',
  version: 1,
  schema: jobSchema,
  recovery: 'Delete it. The next sweep does whatever it stood for.',
};

export function envelope(delivery: string): Pick<Job, keyof typeof common> {
  return { version: 1, delivery, queued: Date.now() };
}

/** Jobs that must not overlap share a group. */
export function groupOf(job: Job): string {
  switch (job.type) {
    case 'push':
    case 'sweep':
    case 'advance':
      return 'fleet';
    case 'pass':
      return `cluster/${job.cluster}`;
    case 'plan':
      return `plan/${job.subject}`;
    case 'recheck':
      return `recheck/${job.commit}`;
    case 'report':
    case 'notify':
      return job.type;
  }
}
