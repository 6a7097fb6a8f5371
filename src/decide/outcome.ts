import * as z from 'zod';

import type { ObjectDiff } from '../plan/plan.ts';
import { driftSchema, type Drift } from './drift-report.ts';

export const stateSchema = z.enum([
  'ready',
  'removed',
  /** A pass is at work on it, ran out of time before it, or died. */
  'pending',
  /** By a pass, until its config converges; or by a person. */
  'suspended',
  /** A person made a Helm revision by hand. */
  'overridden',
  /** It waits for something outside itself: a dependency, a registry, a guard. */
  'held',
  /** A check stopped it before any write. */
  'blocked',
  'failed',
  /** It failed too often with the same inputs. */
  'stalled',
  'drifted',
]);
export type State = z.output<typeof stateSchema>;

export const suspensionSchema = z.object({
  by: z.enum(['pass', 'git', 'person']),
  who: z.string().optional(),
  since: z.string().optional(),
  reason: z.string().optional(),
});
export type Suspension = z.output<typeof suspensionSchema>;

/** The id of a takeover's own result. */
export const TAKEOVER = 'takeover';

export const actionSchema = z.enum([
  'install',
  'upgrade',
  'apply',
  'repair',
  'rollback',
  'uninstall',
  'prune',
  'forget',
  /** These two are a takeover's, on another tool and on the objects that it had. */
  'stop',
  'free',
]);
export type Action = z.output<typeof actionSchema>;

/** What one step did about one release or config entry; in a dry run, what it would do. It may hold secrets. */
export interface Outcome {
  readonly state: State;
  readonly action?: Action | undefined;
  readonly reason?: string | undefined;
  readonly suspension?: Suspension | undefined;
  /** What the checks found, and what was done about it. */
  readonly notes?: readonly string[] | undefined;
  /** How the objects change, for a dry run to show. It is given the way to hide what is secret. */
  readonly diffs?: ((hide: (text: string) => string) => ObjectDiff[]) | undefined;
  readonly drift?: readonly Drift[] | undefined;
  /** Set if what depends on it must wait, or may go on, against what the state alone says. */
  readonly holdsDependents?: boolean | undefined;
}

/** An outcome as it leaves the pass, free of secrets. */
export interface ItemResult extends Omit<Outcome, 'holdsDependents' | 'diffs'> {
  readonly id: string;
  /** In a dry run: how the objects would change. */
  readonly objects?: readonly ObjectDiff[] | undefined;
  /** For the command line: the operations that were run, or in a dry run would be. */
  readonly operations?: readonly string[] | undefined;
  readonly profile?: string | undefined;
  /** A pass gives the chart that git wants, and `status` the one that runs. */
  readonly chart?: string | undefined;
  /** From a pass, if the cluster has another chart than git wants. Empty if it has none. */
  readonly runningChart?: string | undefined;
  /** The chart of the last try, if that failed. */
  readonly failedChart?: string | undefined;
  readonly revision?: number | undefined;
  /** Of a failure: the start of the digest of all that git says about the item. */
  readonly definition?: string | undefined;
}

/** A person's suspension or override is a decision, not a failure. Drift is reported on its own. */
export function isTrouble({ state, suspension }: Pick<Outcome, 'state' | 'suspension'>): boolean {
  if (state === 'suspended') return (suspension?.by ?? 'pass') === 'pass';
  return !['ready', 'removed', 'overridden', 'drifted'].includes(state);
}

/** It was tried, or checked, and will not go through as git has it. */
export function isFailure({ state }: Pick<Outcome, 'state'>): boolean {
  return state === 'failed' || state === 'stalled' || state === 'blocked';
}

/** Begins the reason of an item whose only trouble is that of another. */
export const WAITS_FOR = 'it waits for';

export function isWaitingForOther({ reason = '' }: Pick<Outcome, 'reason'>): boolean {
  return reason.replace(/^not \w+: /, '').startsWith(WAITS_FOR);
}

/** The items in trouble. What merely waits for a failed item is no news beside it. */
export function causesAmong(items: readonly ItemResult[]): ItemResult[] {
  const troubled = items.filter(isTrouble);
  const causes = troubled.filter(({ state }) => state !== 'held' && state !== 'suspended');
  return causes.length > 0 ? causes : troubled;
}

export interface Capabilities {
  readonly kubeVersion: string;
  readonly apiVersions: readonly string[];
}

export interface PassResult {
  readonly cluster: string;
  readonly commit?: string | undefined;
  /** Of the desired set that the pass worked towards. */
  readonly digest?: string | undefined;
  /**
   * `continue`: time ran out, or the lock is taken, and another pass should follow at once.
   * `skipped`: the cluster is frozen, or is not this process's to reach.
   */
  readonly status: 'converged' | 'unconverged' | 'continue' | 'skipped' | 'error';
  readonly reason?: string | undefined;
  readonly items: readonly ItemResult[];
}

const text = z.string().max(20_000);

/** A result as it is stored, and as an agent reports it. */
export const passResultSchema = z.object({
  cluster: text,
  commit: z
    .string()
    .regex(/^[0-9a-f]{40,64}$/)
    .optional(),
  digest: text.optional(),
  status: z.enum(['converged', 'unconverged', 'continue', 'skipped', 'error']),
  reason: text.optional(),
  items: z
    .array(
      z.object({
        id: text,
        profile: text.optional(),
        chart: text.optional(),
        runningChart: text.optional(),
        failedChart: text.optional(),
        revision: z.int().optional(),
        definition: text.optional(),
        state: stateSchema,
        action: actionSchema.optional(),
        reason: text.optional(),
        suspension: suspensionSchema.optional(),
        notes: z.array(text).readonly().optional(),
        drift: z.array(driftSchema).readonly().optional(),
      }),
    )
    .readonly(),
}) satisfies z.ZodType<PassResult>;

export const capabilitiesSchema = z.object({
  kubeVersion: z.string().regex(/^v?\d[\w.+-]{0,63}$/),
  apiVersions: z.array(z.string().regex(/^[\w./-]{1,400}$/)).readonly(),
}) satisfies z.ZodType<Capabilities>;

export type PassEvent =
  /** `id` is absent for the pass as a whole. */
  | { readonly type: 'activity'; readonly id?: string; readonly text: string }
  /** Something went wrong that changes no result. */
  | { readonly type: 'warning'; readonly text: string }
  | { readonly type: 'result'; readonly item: ItemResult };
