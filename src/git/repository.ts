import type { FileTree } from '../fleet/file-tree.ts';
import type { ReadLinks } from './ancestry.ts';
import type { Merged } from './merge-trees.ts';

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

export interface MergeRequest {
  readonly branch: string;
  readonly commit: string;
  readonly signal: AbortSignal;
  /** How far back to look for a common ancestor, in growing steps. */
  readonly depths?: readonly number[];
}

export type Side = Snapshot & { readonly commit: string };

export interface Merge {
  /** The branch's head, the commit to merge, and where the two parted. */
  readonly target: Side;
  readonly source: Side;
  readonly ancestor: Side;
  readonly result: Merged;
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
  /** Merges a commit into a branch's head, under the fleet's root. The trees can be read until `use` ends. */
  merging<T>(request: MergeRequest, use: (merge: Merge) => Promise<T>): Promise<T>;
  whereabouts(): Promise<Whereabouts>;
  close(): Promise<void>;
}
