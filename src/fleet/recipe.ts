import * as z from 'zod';

import type { Patch } from './entries.ts';
import { gitPin, urlPin, type GitPin, type UrlPin } from './lock-file.ts';

// A built config entry is one whose objects cannot be read off the commit: it has a kustomization, another source or
// patches. Its desired set holds a recipe instead, which is followed only when the objects are needed.

/** Something to fetch, as the lock file pins it. */
export const remote = z.union([gitPin.extend({ path: z.string() }), urlPin]);
export type Remote = z.output<typeof remote>;

/** A file that SOPS encrypted. What is built holds its ciphertext, and a pass puts the values in afterwards. */
export const sealedFile = z.object({
  path: z.string(),
  text: z.string(),
  /** Whether it gives manifests, a generator's variables, or a generator's file as a whole. */
  use: z.enum(['manifests', 'variables', 'whole']),
});
export type SealedFile = z.output<typeof sealedFile>;

export interface TextFile {
  readonly path: string;
  readonly text: string;
}

/** All that `kustomize build` gets to see. */
export interface Workspace {
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** What has still to be fetched, and the path that the kustomizations expect it at. */
  readonly remotes: readonly { readonly remote: Remote; readonly at: string; readonly isResource: boolean }[];
  readonly sealed: readonly SealedFile[];
}

export type Input =
  | { readonly type: 'manifests'; readonly files: readonly TextFile[] }
  | { readonly type: 'kustomization'; readonly folder: string; readonly workspace: Workspace }
  | { readonly type: 'remote'; readonly remote: Remote };

export interface Recipe {
  readonly input: Input;
  readonly patches: readonly Patch[];
  /** For what its git sources name in turn. */
  readonly pins: readonly (GitPin | UrlPin)[];
}

export function remotesOf(input: Input): Remote[] {
  if (input.type === 'remote') return [input.remote];
  return input.type === 'kustomization' ? input.workspace.remotes.map((one) => one.remote) : [];
}

export function addressOf(pin: GitPin | UrlPin): string {
  return 'git' in pin ? pin.git : pin.url;
}

/** `main@3f9c2ab`, or `sha256:81d04e6`. */
export function shortPin(pin: GitPin | UrlPin): string {
  if ('url' in pin) return pin.digest.slice(0, 'sha256:'.length + 7);
  return `${pin.ref === pin.commit ? '' : `${pin.ref}@`}${pin.commit.slice(0, 7)}`;
}
