import { setsOf } from '../decide/rollout/tally.ts';
import type { CommitFacts, Course, Member, StageInput } from '../decide/rollout/types.ts';
import { lastConverged } from '../decide/set-log.ts';
import type { Cluster } from '../fleet/load-fleet.ts';
import type { Stage } from '../fleet/stages.ts';
import type { Branch } from './branch.ts';

export interface Knowledge {
  readonly of: (cluster: Cluster) => Pick<Member, 'standing' | 'isMovable'>;
  /** From the last decision, by stage. */
  readonly courses?: ReadonlyMap<string, Course> | undefined;
  /** More commits that may be asked about. */
  readonly commits?: readonly string[];
}

/** Puts together what `decideRollout` needs. */
export async function rolloutInputs(
  branch: Branch,
  stages: readonly Stage[],
  { of, courses, commits = [] }: Knowledge,
): Promise<[StageInput[], CommitFacts]> {
  const inputs: StageInput[] = [];
  for (const { clusters, promoted, ...rules } of stages) {
    inputs.push({
      ...rules,
      promoted: promoted && (await branch.inFull(promoted)),
      before: courses?.get(rules.name),
      members: clusters.map((one) => ({ name: one.name, isFrozen: one.spec.suspend, ...of(one) })),
    });
  }
  const named = inputs.flatMap(({ promoted, before, members, soak }) => [
    promoted,
    before?.commit,
    ...members.flatMap((member) => {
      const [current, ...earlier] = setsOf(member);
      const passed = earlier.find(({ state, soaked = -1 }) => state === 'converged' && soaked >= soak);
      return [current, passed, ...lastConverged(earlier)].map((set) => set?.commit);
    }),
  ]);
  return [inputs, await branch.facts([...named.filter((commit) => commit !== undefined), ...commits])];
}
