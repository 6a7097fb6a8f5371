import { posix } from 'node:path';

import { FermataError } from '../errors.ts';
import { addFile, hasContent } from '../fleet/kustomize/files.ts';
import { gatherWorkspace, kustomizationIn, rootOf } from '../fleet/kustomize/workspace.ts';
import { LIMITS } from '../fleet/limits.ts';
import type { GitPin, Pins, UrlPin } from '../fleet/lock-file.ts';
import { refuse } from '../fleet/problem.ts';
import { addressOf, type Input, type Remote, type Workspace } from '../fleet/recipe.ts';
import { locationOf } from '../fleet/resolve/resolve-built.ts';
import { manifestTexts } from '../fleet/resolve/sources.ts';
import { hasSopsMac } from '../fleet/sealed-values.ts';
import { decodeText } from '../fleet/yaml/decode-text.ts';
import { insideSource, type SourceRequest, type SourceStore } from './source-store.ts';

/** An input with nothing left to fetch. */
export type Fetched = Exclude<Input, { type: 'remote' }>;

interface Fetching {
  readonly sources: SourceStore;
  /** For what the sources name in turn. */
  readonly pins: Pins;
  readonly request: SourceRequest;
}

export function emptySource(location: string): FermataError {
  return new FermataError('source', `${location} has no manifests`, {
    hint: 'Check its address and path. To remove its objects, take it out of git.',
  });
}

/** Fetches all that an input names, at any depth. */
export async function fetchInput(input: Input, fetching: Fetching): Promise<Fetched> {
  const { sources, request } = fetching;
  if (input.type === 'manifests') return input;
  if (input.type === 'kustomization')
    return { ...input, workspace: await complete(input.workspace, fetching) };
  const { remote } = input;
  if ('url' in remote) {
    const text = decodeText(await sources.file(remote, request), remote.url);
    return { type: 'manifests', files: [{ path: remote.url, text }] };
  }
  const [repo, place] = [await sources.repository(remote, request), { file: remote.path }];
  const files = await insideSource(remote, async () => {
    const top = await repo.require(remote.path, place);
    return top.type === 'folder' && (await kustomizationIn(repo, top, place))
      ? undefined
      : manifestTexts(repo, top, place);
  });
  if (files)
    return {
      type: 'manifests',
      files: files.map(({ path, text }) => ({ path: locationOf({ ...remote, path }), text })),
    };
  const folder = posix.join(rootOf(remote), remote.path);
  const workspace = { files: new Map(), remotes: [{ remote, at: folder, isResource: true }], sealed: [] };
  return fetchInput({ type: 'kustomization', folder, workspace }, fetching);
}

async function complete(own: Workspace, fetching: Fetching): Promise<Workspace> {
  const [files, sealed] = [new Map(own.files), [...own.sealed]];
  const pending = new Map(own.remotes.map((one) => [one.at, one]));
  for (const { at, remote, isResource } of pending.values()) {
    if (pending.size > LIMITS.remoteBases)
      refuse(
        { file: addressOf(remote) },
        `is one of over ${LIMITS.remoteBases} remote bases`,
        'Split the config entry.',
      );
    if ('url' in remote) {
      addFile(files, at, await download(remote, isResource, fetching));
      continue;
    }
    const base = await gatherBase(remote, fetching);
    for (const [path, bytes] of base.files) addFile(files, path, bytes);
    for (const next of base.remotes) if (!pending.has(next.at)) pending.set(next.at, next);
    sealed.push(...base.sealed);
  }
  return { files, sealed, remotes: [] };
}

async function download(
  pin: UrlPin,
  isResource: boolean,
  { sources, request }: Fetching,
): Promise<Uint8Array> {
  const bytes = await sources.file(pin, request);
  if (hasSopsMac(bytes.toString()))
    refuse(
      { file: pin.url },
      'is encrypted, and a kustomization names it by its address',
      'Commit it, or make it a config entry of its own.',
    );
  if (!isResource) return bytes;
  const text = decodeText(bytes, pin.url);
  if (!hasContent(text)) throw emptySource(pin.url);
  return Buffer.from(text);
}

async function gatherBase(
  remote: Extract<Remote, GitPin>,
  { sources, pins, request }: Fetching,
): Promise<Workspace> {
  const [repo, place] = [await sources.repository(remote, request), { file: remote.path }];
  const origin = { repo, root: rootOf(remote), pins, via: remote.via ?? remote.git };
  const { files, remotes, sealed, givesSomething } = await insideSource(remote, async () =>
    gatherWorkspace(origin, await repo.require(remote.path, place), place),
  );
  if (!givesSomething) throw emptySource(locationOf(remote));
  return {
    files,
    remotes,
    sealed: sealed.map((file) => ({ ...file, path: locationOf({ ...remote, path: file.path }) })),
  };
}
