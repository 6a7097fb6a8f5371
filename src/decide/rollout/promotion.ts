import { causes } from './describe.ts';
import { Tallies, type Verdict } from './tally.ts';
import type { CommitFacts, StageInput } from './types.ts';

export type PromotionVerdict =
  | { readonly type: 'passed' }
  | { readonly type: 'unknown'; readonly reason: string }
  /** `newest` is the newest commit that is known to have passed. */
  | { readonly type: 'not-passed'; readonly reason: string; readonly newest: string | undefined };

const WORDS: Partial<Record<Verdict['type'], string>> = {
  soaking: 'it is still soaking',
  changing: 'it has not converged yet',
  behind: 'it has not run that commit to the end of a soak',
};

/** Whether the stages before the last of these have passed a commit. */
export async function judgePromotion(
  stages: readonly StageInput[],
  commit: string,
  commits: CommitFacts,
): Promise<PromotionVerdict> {
  const [tallies, last] = [new Tallies(stages, commits), stages.at(-1)];
  let doubt: PromotionVerdict | undefined;
  for (const stage of stages.slice(0, -1)) {
    const tally = await tallies.of(stage, commit, last);
    if (tally.hasPassed) continue;
    const isSeen = ({ member }: Verdict): boolean => member.standing.type === 'known';
    const failures = tally.of('failed', 'untried').filter(isSeen);
    const against = [
      ...(failures.length > stage.maxFailures ? failures : []),
      ...tally.of('soaking', 'changing', 'behind', 'set-aside').filter(({ isNewer }) => !isNewer),
    ].map((verdict) => ({ ...verdict, reason: verdict.reason ?? WORDS[verdict.type] }));
    const unseen = tally.verdicts.filter((verdict) => !isSeen(verdict));
    if (against.length === 0 && unseen.length > 0) {
      doubt ??= { type: 'unknown', reason: `stage ${stage.name}: ${causes(unseen)}` };
      continue;
    }
    const reason = `stage ${stage.name}: ${causes(against) || 'no cluster of it has run that commit'}`;
    return { type: 'not-passed', reason, newest: last && (await tallies.newestFor(last)) };
  }
  return doubt ?? { type: 'passed' };
}
