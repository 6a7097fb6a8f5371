import type { FileTree } from '../fleet/file-tree.ts';
import type { ReadLinks } from './ancestry.ts';

export interface Snapshot {
  /** Absent for a working tree. */
  readonly commit: string | undefined;
  /** The files under the fleet's root. */
  readonly tree: FileTree;
}

/** Where someone else can fetch the repository, and the fleet's folder in it. */
export interface Whereabouts {
  readonly url?: string | undefined;
  readonly root: string;
}

export interface Repository {
  /** The commit that a branch, tag or hash names now. Throws if there is none. */
  at(ref: string): Promise<Snapshot & { readonly commit: string }>;
  /** Of the commits that are at hand. It fetches nothing. */
  readonly links: ReadLinks;
  /** Whether `at` can be asked for a commit: a clone has it, or there is a server to fetch it from. */
  has(commit: string): Promise<boolean>;
  /** Fetches more of a commit's history, in growing steps from 0 on. False if there is no more to be had. */
  deepen(commit: string, step: number): Promise<boolean>;
  whereabouts(): Promise<Whereabouts>;
  close(): Promise<void>;
}
