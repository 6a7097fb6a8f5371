import type { Stage } from '../fleet/stages.ts';
import type { Plan } from './plan.ts';

/** A plan in the order in which it would be rolled out. A change stands under the first stage that gets it. */
export function byStage(plan: Plan, stages: readonly Stage[]): Plan {
  if (stages.length === 0) return plan;
  const places = new Map(stages.flatMap(({ clusters }, index) => clusters.map(({ name }) => [name, index])));
  const first = ({ clusters }: Plan['changes'][number]): number =>
    clusters.reduce((least, name) => Math.min(least, places.get(name) ?? least), stages.length);
  return {
    ...plan,
    changes: plan.changes.toSorted((a, b) => first(a) - first(b)),
    stages: stages.map(({ name, clusters, soak, manual }) => ({
      name,
      soak,
      manual,
      clusters: clusters.map((one) => one.name),
    })),
  };
}
