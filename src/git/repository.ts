import type { FileTree } from '../fleet/file-tree.ts';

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
  /** True too for a whole clone that lacks `later`, since it may only be behind. */
  mayBeAncestor(commit: string, later: string): Promise<boolean>;
  whereabouts(): Promise<Whereabouts>;
  close(): Promise<void>;
}
