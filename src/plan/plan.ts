import { compareText, groupBy } from '../collections.ts';
import type { Problem } from '../fleet/problem.ts';
import { digestOf } from '../json.ts';

// One typed result for the terminal, Markdown and JSON. It holds no secret value.

/** A side that is absent is left out. Values are already text. */
export interface FieldDiff {
  readonly path: string;
  readonly before?: string | undefined;
  readonly after?: string | undefined;
  /** It differs between two renders of one input, so it says nothing about the change. */
  readonly generated?: true;
}

export interface ObjectDiff {
  readonly key: string;
  readonly change: 'added' | 'changed' | 'removed' | 'kept' | 'moved';
  readonly fields: readonly FieldDiff[];
  readonly note?: string | undefined;
}

/** `stop`: the change will not go through. `danger`: it deletes something. `caution`: look twice. */
export interface Warning {
  readonly level: 'stop' | 'danger' | 'caution';
  readonly text: string;
}

export type ChangeAction =
  | 'install'
  | 'upgrade'
  /** Another profile defines the release now, identically. */
  | 'handover'
  | 'uninstall'
  /** It leaves git and stays in the cluster. */
  | 'keep'
  | 'suspend'
  | 'resume'
  /** Only its policy or order changes. */
  | 'settings'
  | 'apply'
  | 'prune'
  /** A live plan found it blocked, held or failing. */
  | 'none';

/** What happens to one release or config entry. */
export interface ItemChange {
  readonly id: string;
  readonly action: ChangeAction;
  /** Such as `4.10.1 → 4.11.0`. */
  readonly summary: string;
  readonly warnings: readonly Warning[];
  readonly notes: readonly string[];
  readonly objects: readonly ObjectDiff[];
  /** In a live plan: what a pass would do, in order. */
  readonly operations?: readonly string[] | undefined;
}

export type ClusterPlan =
  | { readonly cluster: string; readonly changes: readonly ItemChange[]; readonly notices: readonly string[] }
  | { readonly cluster: string; readonly notPlanned: string };

export type Across<T> = T & { readonly clusters: readonly string[] };

export interface Plan {
  /** Absent for a working tree. */
  readonly commit: string | undefined;
  /** The commit that it is compared with. Absent for a live plan, and before the first commit. */
  readonly base: string | undefined;
  readonly live: boolean;
  readonly totals: {
    readonly clusters: number;
    readonly changed: number;
    readonly unchanged: number;
    readonly notPlanned: number;
  };
  /** One with no clusters refuses the whole commit. */
  readonly problems: readonly Across<Problem>[];
  /** About files. They refuse nothing. */
  readonly warnings?: readonly Problem[];
  readonly notPlanned: readonly Across<{ readonly reason: string }>[];
  /** About a cluster itself or, with no clusters, about the plan. */
  readonly notices: readonly Across<{ readonly text: string }>[];
  /** By stage, then by id, and then the most common variant first. */
  readonly changes: readonly Across<ItemChange>[];
  /** In order, if the fleet has any. `soak` is in milliseconds. */
  readonly stages?: readonly Across<{
    readonly name: string;
    readonly soak: number;
    readonly manual: boolean;
  }>[];
}

export type PlanHeading = Pick<Plan, 'commit' | 'base' | 'live' | 'problems'>;

/** Puts the clusters' plans together, with each distinct change once. */
export function groupPlans(heading: PlanHeading, clusters: readonly ClusterPlan[]): Plan {
  const planned = clusters.filter((plan) => 'changes' in plan);
  const digests = new WeakMap<object, string>();
  const across = <T extends object>(found: readonly (readonly [string, T])[]): Across<T>[] => {
    const groups = groupBy(
      found,
      ([, value]) => digests.get(value) ?? digests.set(value, digestOf(value)).get(value),
    );
    return [...groups.values()].map((group) => ({
      ...group[0][1],
      clusters: group.map(([cluster]) => cluster).sort(),
    }));
  };
  const changed = planned.filter((plan) => plan.changes.length > 0 || plan.notices.length > 0).length;
  return {
    ...heading,
    totals: {
      clusters: clusters.length,
      changed,
      unchanged: planned.length - changed,
      notPlanned: clusters.length - planned.length,
    },
    notPlanned: across(
      clusters.flatMap((plan) =>
        'notPlanned' in plan ? [[plan.cluster, { reason: plan.notPlanned }] as const] : [],
      ),
    ),
    notices: across(
      planned.flatMap(({ cluster, notices }) => notices.map((text) => [cluster, { text }] as const)),
    ),
    changes: across(
      planned.flatMap(({ cluster, changes }) => changes.map((change) => [cluster, change] as const)),
    ).sort((a, b) => compareText(a.id, b.id) || b.clusters.length - a.clusters.length),
  };
}

/** Whether there is nothing to tell a reviewer. */
export function isEmpty({ totals, problems, notices }: Plan): boolean {
  return totals.unchanged === totals.clusters && problems.length + notices.length === 0;
}

/** How the warning begins for a change that could not be rendered, through no known fault of its own. */
export const NO_DIFF = 'no diff';

export function unrenderedChanges({ changes }: Plan): Across<ItemChange>[] {
  return changes.filter(({ warnings }) => warnings.some(({ text }) => text.startsWith(NO_DIFF)));
}

/** How it goes on if only the version before the change is at fault. */
export const OLD_DOES_NOT_RENDER = `${NO_DIFF}, since the old version does not render`;

/** Whether something will not go through, or is not known to. */
export function isInTrouble(plan: Plan): boolean {
  const isUnrendered = ({ text }: Warning): boolean =>
    text.startsWith(NO_DIFF) && !text.startsWith(OLD_DOES_NOT_RENDER);
  return stoppedChanges(plan).length > 0 || plan.changes.some(({ warnings }) => warnings.some(isUnrendered));
}

export function stoppedChanges({ changes }: Plan): Across<ItemChange>[] {
  return changes.filter(({ warnings }) => warnings.some(({ level }) => level === 'stop'));
}

/** A plan that looks at no cluster: the commit is invalid as a whole, or changes no file of the fleet. */
export function barePlan(commit: string | undefined, problems: Plan['problems']): Plan {
  return groupPlans({ commit, base: undefined, live: false, problems }, []);
}

export function withNotice(plan: Plan, text: string): Plan {
  return { ...plan, notices: [{ text, clusters: [] }, ...plan.notices] };
}
