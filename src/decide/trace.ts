import * as z from 'zod';

import { policy } from '../fleet/entries.ts';
import { causeSchema, originSchema, type RemovalPolicy } from '../fleet/resolve/listing.ts';

const commit = z.string().regex(/^\w{1,64}$/);

/** The newest commit at which a cluster had a thing listed. `time` is its committer's, in seconds, or 0 if not known. */
export const markSchema = z.object({ commit, time: z.number() });
export type Mark = z.output<typeof markSchema>;

/** Stands for the commit that a working tree would become. */
export const UNCOMMITTED = 'uncommitted';

/** How the commit in hand stands to a mark. */
export const relationSchema = z.object({
  /** Whether it descends from the mark. `unknown` if history is missing. */
  descent: z.enum(['yes', 'no', 'unknown']),
  /** It is an ancestor of the mark, or could be. */
  mayBeOlder: z.boolean(),
});
export type Relation = z.output<typeof relationSchema>;
export type Descent = Relation['descent'];
export const DESCENDS: Relation = { descent: 'yes', mayBeOlder: false };

/** What git shows of how a thing left a cluster. It is stored, so that a later commit need only add its own part. */
export const traceSchema = relationSchema.extend({
  /** The commit that it was worked out for. */
  upTo: markSchema,
  /** The last commit that had the thing, if that could be read, and the one that dropped it. */
  last: z
    .object({
      commit,
      origin: originSchema,
      onRemove: policy.onRemove.unwrap(),
      allowDelete: z.array(z.string()),
    })
    .optional(),
  droppedIn: commit.optional(),
  /** Absent for an object whose whole entry has left. */
  cause: causeSchema.optional(),
  /** For a release's implied removal: on how many clusters that commit implied each release's. */
  fleet: z.record(z.string(), z.int()).optional(),
  /** If that could not be counted: how many clusters git has. */
  clusters: z.int().optional(),
});
export type Trace = z.output<typeof traceSchema>;

/** A count of removals, and the limit that it stands against. */
const excessSchema = z.object({
  limit: z.enum(['maxUninstalls', 'maxPrunes', 'maxFleetUninstalls']),
  amount: z.int(),
});
export type Excess = z.output<typeof excessSchema>;

/** What the ledger keeps about a release, config entry or object for the day that it leaves git. */
export const listedSchema = z.object({
  mark: markSchema,
  origin: originSchema.optional(),
  trace: traceSchema.optional(),
  /** The count that has held its removal. */
  heldFor: excessSchema.optional(),
});
export type Listed = z.output<typeof listedSchema>;

/** Where two commits both have a say, the one that deletes less. */
export function saferOf(one: RemovalPolicy, other: RemovalPolicy): RemovalPolicy {
  const onRemove = (['keep', 'block'] as const).find((word) => [one.onRemove, other.onRemove].includes(word));
  return {
    onRemove: onRemove ?? 'uninstall',
    allowDelete: one.allowDelete.filter((reference) => other.allowDelete.includes(reference)),
  };
}
