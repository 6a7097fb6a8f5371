import { FermataError } from '../errors.ts';
import { findMergeBase } from './merge-base.ts';
import { mergeTrees } from './merge-trees.ts';
import type { Merge, Repository, Side } from './repository.ts';

/** Merges two commits of a clone. `target` is the head of `branch`. */
export async function mergeCommits(
  repository: Repository,
  target: Side,
  source: Side,
  branch: string,
): Promise<Merge> {
  let base = await findMergeBase(repository.links, target.commit, source.commit);
  if (!base.isCertain && (await repository.deepen(source.commit, 0)))
    base = await findMergeBase(repository.links, target.commit, source.commit);
  if (base.commit === undefined) {
    const message = `${source.commit.slice(0, 7)} and ${branch} have no common ancestor`;
    throw new FermataError('invalid-repository', message, { hint: `Rebase it on ${branch}.` });
  }
  const ancestor = await repository.at(base.commit);
  return { target, source, ancestor, result: await mergeTrees(ancestor.tree, target.tree, source.tree) };
}
