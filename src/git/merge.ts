import { rm } from 'node:fs/promises';

import { FermataError } from '../errors.ts';
import { linksReader } from './ancestry.ts';
import { commitTree } from './commit-tree.ts';
import { findMergeBase } from './merge-base.ts';
import { mergeTrees } from './merge-trees.ts';
import { objectReader } from './object-store.ts';
import { DEPTHS, originOf, type Copy, type Origin, type RemoteOptions } from './origin.ts';
import type { Merge, MergeRequest, Side } from './repository.ts';

/** `Repository.merging`, in a copy that it fetches from a server. */
export async function withMerge<T>(
  options: RemoteOptions,
  { branch, commit, signal, depths = DEPTHS }: MergeRequest,
  use: (merge: Merge) => Promise<T>,
): Promise<T> {
  const origin = originOf(options, signal);
  const copies: Copy[] = [];
  try {
    const { copy, head, base } = await origin.reach(commit, async () => {
      const head = await origin.lookUp(`refs/heads/${branch}`);
      const copy = await origin.createCopy(options.directory);
      copies.push(copy);
      return { copy, head, base: await deepen(origin, copy, head, commit, depths) };
    });
    if (base === undefined) {
      const message = `${commit.slice(0, 7)} and ${branch} have no common ancestor within ${depths.at(-1) ?? 0} commits`;
      throw new FermataError('invalid-repository', message, { hint: `Rebase it on ${branch}.` });
    }
    const read = objectReader(copy.gitdir, copy.cache);
    const at = (id: string): Side => ({ commit: id, tree: commitTree(read, id, options.root) });
    const [target, source, ancestor] = [at(head), at(commit), at(base)];
    const result = await mergeTrees(ancestor.tree, target.tree, source.tree);
    return await use({ target, source, ancestor, result });
  } finally {
    await Promise.all(copies.map(({ gitdir }) => rm(gitdir, { recursive: true, force: true })));
  }
}

async function deepen(
  origin: Origin,
  copy: Copy,
  head: string,
  commit: string,
  depths: readonly number[],
): Promise<string | undefined> {
  const links = linksReader(objectReader(copy.gitdir, copy.cache));
  let base: string | undefined;
  for (const depth of depths) {
    for (const tip of [head, commit]) await origin.fetch(copy, tip, head, depth);
    const found = await findMergeBase(links, head, commit);
    base = found.commit;
    if (found.isCertain) break;
  }
  return base;
}
