import * as z from 'zod';

import { engine } from '../fleet/documents.ts';
import { policy } from '../fleet/entries.ts';
import { stateSchema, suspensionSchema } from './outcome.ts';
import { setLogSchema } from './set-log.ts';
import { configState, releaseState } from './states.ts';
import { listedSchema } from './trace.ts';

// The ledger is the truth about a cluster: what Fermata owns there, and what it was about to do. It keeps
// all that a removal needs, because by then git no longer says.

const entry = {
  profile: z.string(),
  /** The digest of what git says now, and the generation in which it first said so. */
  definition: z.string(),
  changedIn: z.int(),
  /** The generation of an earlier change that the cluster had not reached when this one came. */
  behindSince: z.int().optional(),
  /** Objects that another owner has and this entry renders. They blocked its last check. */
  blockedOn: z.array(z.string()).optional(),
  /** No secret went into what it last applied, so a plan may show its live values. */
  hasNoSecrets: z.boolean().optional(),
  /** What it needs now and, until it has converged, what it needed before. */
  needs: z.array(z.string()),
  onRemove: policy.onRemove.unwrap(),
  allowDelete: z.array(z.string()),
  wait: z.boolean(),
  timeout: z.string(),
  /** Set once it has left git: in which generation, and which newcomers may be its replacement. */
  removal: z.object({ since: z.int(), awaits: z.array(z.string()) }).optional(),
  /** Absent until a pass has taken in a ledger of format 1. */
  listed: listedSchema.optional(),
  /** What the last pass reported. */
  result: z.object({ state: stateSchema, reason: z.string().optional() }),
};

const releaseEntry = z.object({
  ...entry,
  state: releaseState,
  engine,
  /** The definition that the cluster last reached, and its chart as `name version`. */
  applied: z.string().optional(),
  chart: z.string().optional(),
  /** It ran before Fermata first wrote it, and taking it over has not succeeded yet. */
  isTakeoverPending: z.boolean().optional(),
  /** When it was taken over from someone else, in milliseconds, and with which definition. */
  takeover: z.object({ at: z.number(), definition: z.string() }).optional(),
  /** The last failure, and the chart that it was with. It outlasts a suspension. */
  failure: z.object({ chart: z.string().optional(), reason: z.string() }).optional(),
  /** The keys of its chart's `crds/`, which no record of Helm's lists. */
  crds: z.array(z.string()).optional(),
  /** The keys of the Secrets that its chart reads with `lookup`. An empty part stands for all. */
  lookups: z.array(z.string()).optional(),
  /** A pass's own suspension, or a copy of `suspend: true`. `fermata suspend` has a record of its own. */
  suspension: suspensionSchema.optional(),
  /** The last `fermata resume` that was acted on. */
  resumed: z.string().optional(),
});

const configEntry = z.object({
  ...entry,
  state: configState,
  path: z.string(),
  /** The keys of objects that it lists and another entry applies, where one of the two is built. */
  yields: z.array(z.string()).optional(),
});

export const configObject = z.object({
  /** The id of the config entry that applies it. */
  entry: z.string(),
  /** The start of its UID. Absent until it is known to exist. */
  uid: z.string().optional(),
  adopted: z.boolean().optional(),
  /** Its entry no longer lists it. */
  dropped: z.boolean().optional(),
  /** For a Job or Pod, the digest of the manifest that ran. */
  ran: z.string().optional(),
  listed: listedSchema.optional(),
});

/** An object that a release dropped or is taking over, and that the end of a pass has to look at again. */
const leftover = z.object({
  release: z.string(),
  uid: z.string(),
  droppedIn: z.int(),
  /** What the deletion policy will need, when the release and its manifest may be gone. */
  isKept: z.boolean(),
  allowDelete: z.array(z.string()),
  /** No record of Helm's lists it, though the release may still run on it. */
  unlisted: z.boolean(),
  /** It was there before the release's newest revision, so a rollback must not delete it. */
  taken: z.boolean().optional(),
  /** It is to be marked as adopted, which the pass that noted this may not have lived to do. */
  adopted: z.boolean().optional(),
});

export const ledgerSchema = z.object({
  version: z.literal(2),
  fleet: z.string(),
  cluster: z.string(),
  commit: z.string().optional(),
  digest: z.string().optional(),
  /** Counts the desired sets that the cluster has seen. Changes of one generation are one change. */
  generation: z.int(),
  /** Absent until a pass has logged one. */
  sets: setLogSchema.optional(),
  releases: z.record(z.string(), releaseEntry),
  configs: z.record(z.string(), configEntry),
  /** The config inventory, by object key. */
  objects: z.record(z.string(), configObject),
  leftovers: z.record(z.string(), leftover),
});

/** Only `transition` changes a state. */
type Guarded<T extends { state: unknown }> = Omit<T, 'state'> & Readonly<Pick<T, 'state'>>;
export type ReleaseEntry = Guarded<z.output<typeof releaseEntry>>;
export type ConfigEntry = Guarded<z.output<typeof configEntry>>;
export type Entry = ReleaseEntry | ConfigEntry;
export type Leftover = z.output<typeof leftover>;
export type Ledger = Omit<z.output<typeof ledgerSchema>, 'releases' | 'configs'> & {
  releases: Record<string, ReleaseEntry>;
  configs: Record<string, ConfigEntry>;
};

export function emptyLedger(fleet: string, cluster: string): Ledger {
  return { version: 2, fleet, cluster, generation: 0, releases: {}, configs: {}, objects: {}, leftovers: {} };
}

/** Random bytes do not compress, so whole UIDs would fill most of a large ledger. This much has 48 random bits. */
export function shortUid(uid: string | undefined): string | undefined {
  return uid?.slice(0, 13);
}

export function entryOf(ledger: Ledger, id: string): Entry | undefined {
  return ledger.releases[id] ?? ledger.configs[id];
}

/** Whether Fermata has ever written the release. */
export function isOwned(entry: ReleaseEntry | undefined): boolean {
  return entry !== undefined && entry.state.type !== 'new';
}

/** The definition that the cluster last reached. */
export function appliedOf(entry: Entry | undefined): string | undefined {
  if (entry && 'engine' in entry) return entry.applied;
  return entry?.state.type === 'applied' ? entry.state.definition : undefined;
}

/** Whether the cluster may still differ from the entry's definition. */
export function isUnsettled(entry: Entry): boolean {
  if (appliedOf(entry) !== entry.definition) return true;
  return 'engine' in entry && (entry.state.type !== 'deployed' || entry.suspension?.by === 'pass');
}

/** The earliest generation in which an entry may have dropped an object that it still has. */
export function droppedInGeneration(entry: Entry): number {
  return entry.behindSince ?? entry.removal?.since ?? entry.changedIn;
}

export function forget(records: Record<string, unknown>, key: string): void {
  Reflect.deleteProperty(records, key);
}
