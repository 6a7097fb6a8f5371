import type { Descent, Mark } from '../decide/trace.ts';
import type { ReadObject } from './commit-tree.ts';

export interface CommitLinks {
  readonly parents: readonly string[];
  /** The committer's, in seconds. */
  readonly time: number;
  /** The first line of its message, cut to a length that any view can show. The working tree has none. */
  readonly subject?: string;
}

/** Gives nothing for a commit that has not been fetched. */
export type ReadLinks = (commit: string) => Promise<CommitLinks | undefined>;

/** What `git log BASE..HEAD` would list, as far as the commits at hand show. */
export interface Span {
  /** Whether the head descends from the base. A parent counts as soon as a commit names it. */
  readonly descent: Descent;
  readonly commits: ReadonlyMap<string, CommitLinks>;
  /** Whether commits are missing from it. */
  readonly isCut: boolean;
}

const LONGEST_WALK = 10_000;

/** Walks back from both commits, newest first, until only ancestors of the base are left. */
export async function spanOf(read: ReadLinks, base: Mark, head: string): Promise<Span> {
  const commits = new Map<string, CommitLinks>();
  const old = new Set([base.commit]);
  const open = new Map<string, CommitLinks>();
  const enter = async (commit: string): Promise<void> => {
    const links = commits.get(commit) ?? open.get(commit) ?? (await read(commit));
    if (links) open.set(commit, links);
  };
  await Promise.all([base.commit, head].map(enter));

  for (let steps = 0; steps < LONGEST_WALK && [...open.keys()].some((one) => !old.has(one)); steps++) {
    const [commit, links] = [...open].reduce((best, next) =>
      (next[1].time - best[1].time || Number(old.has(next[0]))) > 0 ? next : best,
    );
    const isOld = old.has(commit);
    open.delete(commit);
    // With equal or wrong dates, a commit may turn out to be the base's after it was counted.
    if (isOld) commits.delete(commit);
    else commits.set(commit, links);
    for (const parent of links.parents) {
      if (old.has(parent) || (!isOld && commits.has(parent))) continue;
      if (isOld) old.add(parent);
      await enter(parent);
    }
  }

  const edge = [...commits.values()].filter(({ parents }) =>
    parents.some((parent) => !commits.has(parent) && !old.has(parent)),
  );
  const isReached =
    head === base.commit || [...commits.values()].some(({ parents }) => parents.includes(base.commit));
  const mayHide = edge.some(({ time }) => time >= base.time);
  return { descent: isReached ? 'yes' : mayHide ? 'unknown' : 'no', commits, isCut: edge.length > 0 };
}

/** Whether `commit` descends from `ancestor`, as far as the commits at hand show. */
export async function descentOf(read: ReadLinks, commit: string, ancestor: string): Promise<Descent> {
  const base = { commit: ancestor, time: (await read(ancestor))?.time ?? 0 };
  return (await spanOf(read, base, commit)).descent;
}

/** Whether `commit` is an ancestor of the mark, or could be. Where history does not tell, their dates do. */
export async function mayPrecede(read: ReadLinks, commit: Mark, mark: Mark): Promise<boolean> {
  if (commit.commit === mark.commit) return false;
  if ((await spanOf(read, mark, commit.commit)).descent === 'yes') return false;
  const { descent, isCut } = await spanOf(read, commit, mark.commit);
  const isWhole = !isCut && (await read(mark.commit)) !== undefined;
  return descent === 'yes' || (!isWhole && commit.time <= mark.time);
}

/** Reads commit objects themselves, which name their parents even where a shallow clone hides them. */
export function linksReader(readObject: ReadObject): ReadLinks {
  return async (commit) => {
    const object = await readObject(commit).catch(() => undefined);
    if (!object) return undefined;
    const [header = '', message = ''] = object.toString('utf8').split('\n\n', 2);
    return {
      parents: [...header.matchAll(/^parent (\w+)$/gm)].map(([, parent = '']) => parent),
      time: Number(/^committer .*> (\d+) /m.exec(header)?.[1] ?? 0),
      subject: /.{0,200}/u.exec(message.trim())?.[0] ?? '',
    };
  };
}
