import { groupBy } from '../collections.ts';
import { sameJson } from '../json.ts';
import { LAST_STAGE, type StageSpec } from './documents.ts';
import { millisecondsOf } from './duration.ts';
import type { Cluster, Fleet } from './load-fleet.ts';
import type { Problem } from './problem.ts';
import { selects } from './selector.ts';

export interface StageRules {
  readonly name: string;
  /** In milliseconds. */
  readonly soak: number;
  /** How many clusters may be changing at once. */
  readonly batch: number;
  readonly maxFailures: number;
  readonly manual: boolean;
  readonly promoted?: string | undefined;
}

export interface Stage extends StageRules {
  readonly clusters: readonly Cluster[];
}

type FleetSpec = Fleet['spec'];

export function declaredStages({ rollout }: FleetSpec): readonly StageSpec[] {
  return rollout?.stages ?? [];
}

export function hasStages({ spec }: Fleet): boolean {
  return declaredStages(spec).length > 0;
}

/** In order, with a last one for the clusters that no stage selects. Empty if the fleet declares none. */
export function stagesOf(fleet: Fleet): Stage[] {
  const declared = declaredStages(fleet.spec);
  if (declared.length === 0) return [];
  const members = groupBy(fleet.clusters, ({ labels }) =>
    declared.find(({ clusterSelector }) => selects(clusterSelector, labels)),
  );
  const stages = declared.map((stage): Stage => {
    const { name, soak, batch, maxFailures, manual, promoted } = stage;
    const clusters = members.get(stage) ?? [];
    const rules = { soak: millisecondsOf(soak ?? ''), batch: batchOf(batch, clusters.length) };
    return { name, ...rules, maxFailures, manual, promoted, clusters };
  });
  const rest = members.get(undefined);
  const defaults = { name: LAST_STAGE, soak: 0, maxFailures: 0, manual: false };
  return rest ? [...stages, { ...defaults, batch: rest.length, clusters: rest }] : stages;
}

/** A share is rounded down, to one cluster at least. */
function batchOf(batch: string | undefined, clusters: number): number {
  if (batch === undefined) return clusters;
  return batch.endsWith('%')
    ? Math.max(1, Math.floor((Number.parseInt(batch) * clusters) / 100))
    : Number(batch);
}

/** A promotion is not one of the rules. */
export function haveSameRules(one: FleetSpec, other: FleetSpec): boolean {
  const rulesOf = (spec: FleetSpec): unknown => declaredStages(spec).map(({ promoted, ...rules }) => rules);
  return sameJson(rulesOf(one), rulesOf(other));
}

export function emptyStages(fleet: Fleet): Problem[] {
  const stages = stagesOf(fleet);
  return stages.flatMap(({ name, clusters }, index): Problem[] => {
    if (clusters.length > 0) return [];
    const selector = fleet.spec.rollout?.stages[index]?.clusterSelector ?? {};
    const isShadowed = fleet.clusters.some(({ labels }) => selects(selector, labels));
    const { file, line } = fleet.placeOf('spec', 'rollout', 'stages', index);
    const holds = index < stages.length - 1 ? ', and so holds every later stage' : '';
    const fix = isShadowed
      ? 'An earlier stage has each cluster that it matches. Move it up, or remove it.'
      : "Compare its clusterSelector with the clusters' labels, or remove it.";
    return [{ file, line, message: `stage ${name} selects no cluster${holds}`, fix }];
  });
}
