import { posix } from 'node:path';

import { remember } from '../../collections.ts';
import { digestOf } from '../../json.ts';
import type { ConfigEntry } from '../entries.ts';
import { digestOfFiles } from '../kustomize/files.ts';
import type { Gathered } from '../kustomize/workspace.ts';
import { commitOf, type Pins } from '../lock-file.ts';
import type { Place } from '../problem.ts';
import { remotesOf, type Input, type Recipe, type Remote, type TextFile } from '../recipe.ts';
import { OPENING } from '../references.ts';
import { CIPHERTEXT_START } from '../sops-marks.ts';
import { scopeKey, type Scope } from '../substitution.ts';
import { textNode, type YamlNode } from '../yaml/nodes.ts';
import { OWN_ROOT, type Sources } from './sources.ts';

export interface BuiltDefinition {
  readonly recipe: Recipe;
  /** Of the recipe, and of the variables that its own files use. */
  readonly digest: string;
  readonly encrypted: boolean;
  /** Its files of manifests in this repository. */
  readonly manifests: readonly TextFile[];
}

type Location = Pick<ConfigEntry, 'git' | 'ref' | 'url'> & { readonly path: string };

/** What names an entry. It leaves out the ref, so that the entry stays the same one when that changes. */
export function locationOf({ git, url, path }: Location): string {
  return url ?? (git === undefined ? path : path === '.' ? git : `${git}//${path}`);
}

/** Nothing for an entry of plain manifests with no patches. */
export async function resolveBuilt(
  entry: Location & Pick<ConfigEntry, 'namespace' | 'patches'>,
  scope: Scope,
  sources: Sources,
  place: Place,
): Promise<BuiltDefinition | undefined> {
  const { path, namespace, patches = [] } = entry;
  const remote = await pinnedRemote(entry, sources.pins, place);
  const own = remote
    ? undefined
    : ((await sources.kustomization(path, place)) ??
      (patches.length > 0 ? await sources.configTexts(path, place) : undefined));
  const read = own ? remember(summaries, own, () => summarise(own, path)) : remote && summariseRemote(remote);
  if (!read) return undefined;

  const { input, templates, ...facts } = read;
  const repositories = new Set(remotesOf(input).flatMap((one) => ('git' in one ? one.git : [])));
  const pins = [...repositories].flatMap((git) => sources.pins.via(git));
  const digest = digestOf([facts.digest, namespace, patches, pins, scopeKey(templates, scope)]);
  return { ...facts, recipe: { input, patches, pins }, digest };
}

async function pinnedRemote(
  { git, ref = 'HEAD', url, path }: Location,
  pins: Pins,
  place: Place,
): Promise<Remote | undefined> {
  if (url !== undefined) return { url, digest: await pins.valueOf({ url }, place) };
  return git === undefined ? undefined : { ...(await commitOf({ git, ref }, pins, place)), path };
}

interface Summary extends Omit<BuiltDefinition, 'recipe'> {
  readonly input: Input;
  /** One for each variable or label that its own files use. */
  readonly templates: readonly YamlNode[];
}

const summaries = new WeakMap<object, Summary>();

function summariseRemote(remote: Remote): Summary {
  return {
    input: { type: 'remote', remote },
    digest: digestOf(remote),
    encrypted: false,
    manifests: [],
    templates: [],
  };
}

function summarise(own: Gathered | TextFile[], path: string): Summary {
  if (Array.isArray(own)) {
    return {
      input: { type: 'manifests', files: own },
      digest: digestOf(own),
      encrypted: own.some(({ text }) => text.includes(CIPHERTEXT_START)),
      manifests: own,
      templates: own.flatMap(({ text }) => templatesIn(text)),
    };
  }
  const { files, remotes, sealed, manifests } = own;
  const folder = posix.join(OWN_ROOT, path);
  return {
    input: { type: 'kustomization', folder, workspace: { files, remotes, sealed } },
    digest: digestOf([folder, digestOfFiles(files), remotes, sealed]),
    encrypted: sealed.length > 0,
    manifests,
    templates: [...files.values()].flatMap((bytes) => templatesIn(Buffer.from(bytes).toString())),
  };
}

/** From each opening to the next, so that one which is never closed, in a comment say, hides no other. */
function templatesIn(text: string): YamlNode[] {
  // In double quotes, a backslash joins two lines.
  const paths = text
    .replace(/\\\r?\n\s*/g, '')
    .split(OPENING)
    .slice(1)
    .map((rest) => /^[^\s:}]*/.exec(rest)?.[0]);
  return [...new Set(paths)].map((path = '') => textNode(`${OPENING}${path}}`, 0));
}
