import { ageOf } from './commit-order.ts';
import { isReverted, moveTo } from './moves.ts';
import { setsOf, type Situation } from './tally.ts';
import type { Course, Member, StageInput } from './types.ts';

// Which commit a stage takes its clusters to.

/** How long a commit that no cluster has converged on is spared, after it has itself cut another short. */
export const PATIENCE = 60_000;

/** Nothing if no commit is known to have passed the earlier stages. */
export async function courseOf(
  stage: StageInput,
  isLast: boolean,
  situation: Situation,
): Promise<Course | undefined> {
  const { commits, tallies, now } = situation;
  const { before, promoted } = stage;
  const towards = (commit: string, hasCutShort = false): Course =>
    before?.commit === commit ? before : { commit, since: now, hasCutShort };
  if (stage.manual) {
    const isOpen = promoted !== undefined && commits.newestFirst.includes(promoted);
    return isOpen && !(await tallies.obstacle(stage, promoted)) ? towards(promoted) : undefined;
  }

  const newest = await tallies.newestFor(stage);
  if (newest === undefined) return undefined;
  const begun = new Set([
    before?.commit,
    ...stage.members
      .map((member) => setsOf(member)[0])
      .map((set) => (set?.isAhead ? undefined : set?.commit)),
  ]);
  const current = commits.newestFirst.slice(ageOf(commits, newest)).find((commit) => begun.has(commit));
  if (current === undefined || current === newest) return towards(newest);

  const members = stage.members.filter((member) => !member.isFrozen && member.standing.type === 'known');
  const differs = async (member: Member): Promise<boolean> =>
    (await tallies.contentsOf(member, current)) !== (await tallies.contentsOf(member, newest));
  if (!(await some(members, differs))) return { ...towards(before?.commit ?? newest), commit: newest };

  const tally = await tallies.of(stage, current);
  const failed = tally.of('failed').map(({ member }) => member);
  // A cluster that was failing already, and is put up with, must not keep the stage from ever ending a soak.
  const isNewFailure = (member: Member): boolean => setsOf(member)[1]?.state !== 'failed';
  const mustLeave =
    tally.isHalted ||
    tally.of('set-aside').length > 0 ||
    !tally.verdicts.some(({ isOnIt }) => isOnIt) ||
    (await some(failed.filter(isNewFailure), differs)) ||
    (await some(members, (member) => isReverted(member, situation))) ||
    !(await commits.hasRulesOfHead(current)) ||
    (await tallies.obstacle(stage, current)) !== undefined;
  if (mustLeave) return towards(newest);

  // The newer commit may be the fix for a wait that is going to fail. But if each one could cut the last short,
  // a busy branch would starve the later stages.
  if (await some(tally.of('changing'), ({ member }) => differs(member))) {
    const hasWorked = tally.of('soaking', 'passed').some(({ isOnIt }) => isOnIt);
    const isSpared = before?.hasCutShort === true && (hasWorked || now - before.since < PATIENCE);
    return isSpared ? towards(current) : towards(newest, true);
  }
  const hasMoreToDo = async ({ member }: { member: Member }): Promise<boolean> =>
    member.isMovable && (await moveTo(member, current, stage, situation)) === 'change';
  const isBusy =
    tally.of('soaking', 'changing').length > 0 || (!isLast && (await some(tally.of('behind'), hasMoreToDo)));
  return towards(isBusy ? current : newest);
}

async function some<T>(items: readonly T[], test: (item: T) => Promise<boolean>): Promise<boolean> {
  for (const item of items) if (await test(item)) return true;
  return false;
}
