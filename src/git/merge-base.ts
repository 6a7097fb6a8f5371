import type { CommitLinks, ReadLinks } from './ancestry.ts';

export interface MergeBase {
  readonly commit: string | undefined;
  /** Whether more history could not change the answer. */
  readonly isCertain: boolean;
}

/** The newest common ancestor of two commits, as far as a shallow history shows. */
export async function findMergeBase(read: ReadLinks, ours: string, theirs: string): Promise<MergeBase> {
  const [left, right] = [await ancestry(read, ours), await ancestry(read, theirs)];
  const common = new Map([...left].filter(([commit]) => right.has(commit)));
  const older = new Set([...common.values()].flatMap(({ parents }) => parents));
  const [best] = [...common].filter(([commit]) => !older.has(commit)).sort(([, a], [, b]) => b.time - a.time);
  // A better base could hide behind a commit whose parents are missing, unless that is older than this one.
  const isCut = (side: Map<string, CommitLinks>): boolean =>
    [...side].some(
      ([commit, { parents, time }]) =>
        !common.has(commit) && time >= (best?.[1].time ?? 0) && parents.some((parent) => !side.has(parent)),
    );
  const isAncestor = best?.[0] === ours || best?.[0] === theirs;
  return { commit: best?.[0], isCertain: isAncestor || (!isCut(left) && !isCut(right)) };
}

async function ancestry(read: ReadLinks, tip: string): Promise<Map<string, CommitLinks>> {
  const found = new Map<string, CommitLinks>();
  const wanted = new Set([tip]);
  for (const commit of wanted) {
    const links = await read(commit);
    if (links) found.set(commit, links);
    for (const parent of links?.parents ?? []) wanted.add(parent);
  }
  return found;
}
