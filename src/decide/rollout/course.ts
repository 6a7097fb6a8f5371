import { revertTargets, type LoggedSet } from '../set-log.ts';
import { setsOf, type Tallies } from './tally.ts';
import type { CommitFacts, Course, Member, StageInput } from './types.ts';

// Which commit a stage takes its clusters to.

export interface Situation {
  readonly commits: CommitFacts;
  readonly tallies: Tallies;
  readonly now: number;
}

/** How long a commit that no cluster has converged on is spared, after it has itself cut another short. */
export const PATIENCE = 60_000;

/** 0 for the head. What is not in the head's history counts as oldest. */
export function ageOf({ newestFirst }: CommitFacts, commit: string | undefined): number {
  const index = commit === undefined ? -1 : newestFirst.indexOf(commit);
  return index < 0 ? newestFirst.length : index;
}

/** Whether the head takes a cluster back to a set that it has lately left. */
export async function isReverted(member: Member, { commits, tallies, now }: Situation): Promise<boolean> {
  const sets = setsOf(member);
  const targets = revertTargets(sets, now);
  const contents = targets.length > 0 ? await tallies.contentsOf(member, commits.head) : undefined;
  const target = targets.find((set) => set.contents === contents);
  // A cluster that an older `promoted` has sent back would be going forward.
  const isForward = (commit: string): boolean =>
    commits.newestFirst.includes(sets[0]?.commit ?? '') &&
    ageOf(commits, commit) < ageOf(commits, sets[0]?.commit);
  return target !== undefined && !isForward(target.commit);
}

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
    member.isMovable && (await mayGo(member, current, stage, situation));
  const isBusy =
    tally.of('soaking', 'changing').length > 0 || (!isLast && (await some(tally.of('behind'), hasMoreToDo)));
  return towards(isBusy ? current : newest);
}

/** A cluster does not go back to an older commit, unless `promoted` sends it there and it is not ahead. */
export function isPast(
  current: LoggedSet,
  commit: string,
  { manual }: StageInput,
  commits: CommitFacts,
): boolean {
  return ageOf(commits, commit) > ageOf(commits, current.commit) && (!manual || current.isAhead === true);
}

/** Whether a cluster goes to its stage's commit, whose set differs from its own. */
export async function mayGo(
  member: Member,
  commit: string,
  stage: StageInput,
  { commits, tallies }: Situation,
): Promise<boolean> {
  const [current] = setsOf(member);
  if (!current || commit === commits.head) return true;
  if (ageOf(commits, commit) > ageOf(commits, current.commit))
    return !isPast(current, commit, stage, commits);
  // The head has the set that the cluster has, so the commit would only have to be reverted.
  if ((await tallies.contentsOf(member, commits.head)) === current.contents) return false;

  // Nor is anything removed on the way to a head that has brought it back.
  const idsAt = async (one: string): Promise<readonly string[] | undefined> =>
    (await commits.setOf(member.name, one))?.ids;
  const kept = new Set(await idsAt(commit));
  const back = (await idsAt(commits.head))?.filter((id) => !kept.has(id)) ?? [];
  const had = back.length > 0 ? ((await idsAt(current.commit)) ?? back) : [];
  return !back.some((id) => had.includes(id));
}

async function some<T>(items: readonly T[], test: (item: T) => Promise<boolean>): Promise<boolean> {
  for (const item of items) if (await test(item)) return true;
  return false;
}
