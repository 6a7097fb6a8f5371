import { revertTargets } from '../set-log.ts';
import { ageOf, isLater } from './commit-order.ts';
import { setsOf, type Situation } from './tally.ts';
import type { CommitFacts, Member, StageInput } from './types.ts';

// Whether one cluster should go to one commit.

/**
 * `same`: it has that commit's set. `undone`: the head has the set that the cluster has, so the commit would only have
 * to be reverted. `none`: it would be a step back, or the commit is invalid for the cluster.
 */
export type Move = 'change' | 'same' | 'undone' | 'none';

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

export async function moveTo(
  member: Member,
  commit: string,
  { manual }: StageInput,
  { commits, tallies }: Situation,
): Promise<Move> {
  const [current] = setsOf(member);
  const contents = await tallies.contentsOf(member, commit);
  if (contents === undefined) return 'none';
  if (!current) return 'change';
  const move = contents === current.contents ? 'same' : 'change';
  if (commit === commits.head || commit === current.commit) return move;
  // Only a promotion takes a cluster back.
  if (!(await isLater(commit, current, commits))) return manual && !current.isAhead ? move : 'none';
  if (move === 'same') return move;
  if ((await tallies.contentsOf(member, commits.head)) === current.contents) return 'undone';
  return (await removesWhatIsBack(member.name, current.commit, commit, commits)) ? 'none' : move;
}

/** Whether the step would remove a release or config entry that the head has brought back. */
async function removesWhatIsBack(
  cluster: string,
  from: string,
  to: string,
  commits: CommitFacts,
): Promise<boolean> {
  const idsAt = async (commit: string): Promise<readonly string[] | undefined> =>
    (await commits.setOf(cluster, commit))?.ids;
  const kept = new Set(await idsAt(to));
  const back = (await idsAt(commits.head))?.filter((id) => !kept.has(id)) ?? [];
  const had = back.length > 0 ? ((await idsAt(from)) ?? back) : [];
  return back.some((id) => had.includes(id));
}
