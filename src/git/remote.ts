import { rm } from 'node:fs/promises';

import pLimit from 'p-limit';

import { coalesce } from '../async.ts';
import { remember } from '../collections.ts';
import { linksReader, type ReadLinks } from './ancestry.ts';
import { commitTree, type ReadObject } from './commit-tree.ts';
import { httpAddressOf } from './http-address.ts';
import { withMerge } from './merge.ts';
import { objectReader } from './object-store.ts';
import { DEPTHS, originOf, type Copy, type Origin, type RemoteOptions } from './origin.ts';
import type { Merge, MergeRequest, Repository, Snapshot, Whereabouts } from './repository.ts';

export type { RemoteOptions };

/** A bare, shallow copy. It is a cache: when it breaks or has grown, a new one takes its place. */
interface Mirror extends Copy {
  /** Commits whose fetch completed, newest last, and how deep it went. */
  readonly held: Map<string, number>;
  broken: boolean;
}

const COMMITS_PER_MIRROR = 50;
/** A push of up to this many commits downloads only what it changed. */
const USUAL_PUSH = 10;
const FULL_HASH = /^[0-9a-f]{40}$/;

/** A repository read from its server, with no `git` program and no working tree. */
export class RemoteRepository implements Repository {
  readonly #options: RemoteOptions;
  readonly #origin: Origin;
  readonly #oneFetch = pLimit(1);
  readonly #lookups = new Map<string, () => Promise<string>>();
  #mirrors: Mirror[] = [];

  constructor(options: RemoteOptions) {
    this.#options = options;
    this.#origin = originOf(options);
  }

  at(ref: string): Promise<Snapshot & { commit: string }> {
    return this.#origin.reach(ref, async () => {
      const commit = FULL_HASH.test(ref)
        ? ref
        : await remember(this.#lookups, ref, () => coalesce(() => this.#origin.lookUp(ref)))();
      const mirror = await this.#oneFetch(() => this.#fetch(commit));
      return { commit, tree: commitTree(this.#reader(mirror), commit, this.#options.root) };
    });
  }

  readonly links: ReadLinks = async (commit) => {
    for (const mirror of this.#mirrors) {
      const links = await linksIn(mirror, commit);
      if (links) return links;
    }
    return undefined;
  };

  has(): Promise<boolean> {
    return Promise.resolve(true);
  }

  async deepen(commit: string, step: number): Promise<boolean> {
    const depth = DEPTHS[step];
    if (depth === undefined) return false;
    await this.#origin.reach(commit, () => this.#oneFetch(() => this.#fetch(commit, depth)));
    return true;
  }

  /** It works in a copy of its own, so that it can neither delay nor break the fetches of `at`. */
  merging<T>(request: MergeRequest, use: (merge: Merge) => Promise<T>): Promise<T> {
    return withMerge(this.#options, request, use);
  }

  whereabouts(): Promise<Whereabouts> {
    return Promise.resolve({ url: httpAddressOf(this.#origin.url), root: this.#options.root });
  }

  async close(): Promise<void> {
    await Promise.all(this.#mirrors.splice(0).map(remove));
  }

  async #fetch(commit: string, depth = 0): Promise<Mirror> {
    for (const mirror of this.#mirrors.filter(({ broken }) => !broken)) {
      // An ancestor that came with a later commit has its files too.
      const held = mirror.held.get(commit) ?? ((await linksIn(mirror, commit)) ? 1 : -1);
      if (held >= depth) return mirror;
    }
    const mirror = await this.#currentMirror();
    const last = [...mirror.held.keys()].at(-1);
    const wanted = Math.max(depth, last === undefined ? 1 : USUAL_PUSH);
    try {
      await this.#origin.fetch(mirror, commit, last ?? commit, wanted);
    } catch (error) {
      mirror.broken = true;
      throw error;
    }
    mirror.held.set(commit, wanted);
    return mirror;
  }

  /** The mirror before the current one stays, because a running pass may still read from it. */
  async #currentMirror(): Promise<Mirror> {
    const [current] = this.#mirrors;
    if (current && !current.broken && current.held.size < COMMITS_PER_MIRROR) return current;
    const fresh: Mirror = {
      ...(await this.#origin.createCopy(this.#options.directory)),
      held: new Map(),
      broken: false,
    };
    const previous = this.#mirrors.find((mirror) => mirror.held.size > 0);
    const stale = this.#mirrors.filter((mirror) => mirror !== previous);
    this.#mirrors = previous ? [fresh, previous] : [fresh];
    await Promise.all(stale.map(remove));
    return fresh;
  }

  #reader(mirror: Mirror): ReadObject {
    const read = objectReader(mirror.gitdir, mirror.cache);
    return (id) =>
      read(id).catch((error: unknown) => {
        mirror.broken = true;
        throw error;
      });
  }
}

function linksIn({ gitdir, cache }: Mirror, commit: string): ReturnType<ReadLinks> {
  return linksReader(objectReader(gitdir, cache))(commit);
}

function remove({ gitdir }: Mirror): Promise<void> {
  return rm(gitdir, { recursive: true, force: true });
}
