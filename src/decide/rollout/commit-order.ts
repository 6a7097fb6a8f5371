import type { LoggedSet } from '../set-log.ts';
import type { CommitFacts } from './types.ts';

/** 0 for the head. What is not in the head's history counts as oldest. */
export function ageOf({ newestFirst }: CommitFacts, commit: string | undefined): number {
  const index = commit === undefined ? -1 : newestFirst.indexOf(commit);
  return index < 0 ? newestFirst.length : index;
}

/** After a force push the cluster's commit is not in the history, and may not even be readable. Then time tells. */
export async function isLater(
  commit: string,
  { commit: own, began = Infinity }: LoggedSet,
  commits: CommitFacts,
): Promise<boolean> {
  return commits.newestFirst.includes(own)
    ? commits.descends(commit, own)
    : (await commits.timeOf(commit)) > began;
}
