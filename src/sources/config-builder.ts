import { posix } from 'node:path';

import { SharedWork } from '../charts/shared-work.ts';
import { FermataError, hasCode } from '../errors.ts';
import {
  mayBeEncrypted,
  type ConfigContent,
  type Desired,
  type DesiredConfig,
} from '../fleet/desired-set.ts';
import { gatherWorkspace, kustomizationIn, rootOf } from '../fleet/kustomize/workspace.ts';
import { LIMITS } from '../fleet/limits.ts';
import { lockedPins, type GitPin, type Pins } from '../fleet/lock-file.ts';
import { readManifests } from '../fleet/manifests.ts';
import { usualAliases } from '../fleet/object-ref.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { refuse } from '../fleet/problem.ts';
import {
  addressOf,
  type Input,
  type Remote,
  type SealedFile,
  type TextFile,
  type Workspace,
} from '../fleet/recipe.ts';
import { manifestTexts } from '../fleet/resolve/sources.ts';
import { standInFor } from '../fleet/sealed-values.ts';
import { substitute, type Scope } from '../fleet/substitution.ts';
import { decodeText } from '../fleet/yaml/decode-text.ts';
import { parseYaml } from '../fleet/yaml/parse-yaml.ts';
import { sameJson } from '../json.ts';
import { applyPatches } from '../plan/patches.ts';
import type { Kustomize } from './kustomize.ts';
import { insideSource, requireReach, type SourceRequest, type SourceStore } from './source-store.ts';

/** An input with nothing left to fetch. */
type Fetched = Exclude<Input, { type: 'remote' }>;

/** Clusters with the same variables share a result, and come for it at about the same time. */
const RESULTS_KEPT = 32;

/** Gives the content of config entries, and follows the recipe of a built one: fetch, build, substitute, patch. */
export class ConfigBuilder {
  readonly #sources: SourceStore;
  readonly #kustomize: Kustomize;
  readonly #work = new SharedWork<ConfigContent>();
  readonly #results = new Map<string, ConfigContent>();

  constructor(sources: SourceStore, kustomize: Kustomize) {
    this.#sources = sources;
    this.#kustomize = kustomize;
  }

  async contentOf(desired: Desired, config: DesiredConfig, request: SourceRequest): Promise<ConfigContent> {
    if (!config.built) return desired.content.config(config);
    for (const remote of config.built.remotes) await requireReach(addressOf(remote), request);
    const key = [
      config.id,
      config.content,
      mayBeEncrypted(config) && desired.set.scope,
      Boolean(request.mayReach),
    ].join();
    const content =
      this.#results.get(key) ??
      (await this.#work.run(key, request.signal, (signal) =>
        this.#build(desired, config, { ...request, signal }),
      ));
    this.#results.set(key, content);
    for (const oldest of [...this.#results.keys()].slice(0, -RESULTS_KEPT)) this.#results.delete(oldest);
    return content;
  }

  /** Fetches all that an input names, at any depth. */
  async fetch(input: Input, pins: Pins, request: SourceRequest): Promise<Fetched> {
    if (input.type === 'manifests') return input;
    if (input.type === 'kustomization')
      return { ...input, workspace: await this.#complete(input.workspace, pins, request) };
    const { remote } = input;
    if ('url' in remote) {
      const text = decodeText(await this.#sources.file(remote, request), remote.url);
      return { type: 'manifests', files: [{ path: remote.url, text }] };
    }
    const [repo, place] = [await this.#sources.repository(remote, request), { file: remote.path }];
    const files = await insideSource(remote, async () => {
      const top = await repo.require(remote.path, place);
      return top.type === 'folder' && (await kustomizationIn(repo, top, place))
        ? undefined
        : manifestTexts(repo, top, place);
    });
    if (files)
      return {
        type: 'manifests',
        files: files.map(({ path, text }) => ({ path: `${remote.git}//${path}`, text })),
      };
    const folder = posix.join(rootOf(remote), remote.path);
    const workspace = { files: new Map(), remotes: [{ remote, at: folder }], sealed: [] };
    return this.fetch({ type: 'kustomization', folder, workspace }, pins, request);
  }

  async #complete(own: Workspace, pins: Pins, request: SourceRequest): Promise<Workspace> {
    const [files, sealed] = [new Map(own.files), [...own.sealed]];
    const pending = new Map(own.remotes.map(({ remote, at }) => [at, remote]));
    for (const [at, remote] of pending) {
      if (pending.size > LIMITS.remoteBases)
        refuse(
          { file: addressOf(remote) },
          `is one of over ${LIMITS.remoteBases} remote bases`,
          'Split the config entry.',
        );
      if ('url' in remote) {
        if (files.has(at)) refuse({ file: at }, 'is a name that Fermata uses itself', 'Rename the file.');
        files.set(at, await this.#sources.file(remote, request));
        continue;
      }
      const base = await this.#base(remote, pins, request);
      for (const [path, bytes] of base.files) {
        const there = files.get(path);
        if (there && Buffer.compare(there, bytes) !== 0)
          refuse({ file: path }, 'is a name that Fermata uses itself', 'Rename the file.');
        files.set(path, bytes);
      }
      for (const next of base.remotes) if (!pending.has(next.at)) pending.set(next.at, next.remote);
      sealed.push(...base.sealed);
    }
    return { files, sealed, remotes: [] };
  }

  async #base(remote: Extract<Remote, GitPin>, pins: Pins, request: SourceRequest): Promise<Workspace> {
    const [repo, place] = [await this.#sources.repository(remote, request), { file: remote.path }];
    const origin = { repo, root: rootOf(remote), pins, via: remote.via ?? remote.git };
    const base = await insideSource(remote, async () =>
      gatherWorkspace(origin, await repo.require(remote.path, place), place),
    );
    return {
      files: base.files,
      remotes: base.remotes,
      sealed: base.sealed.map((file) => ({ ...file, path: `${remote.git}//${file.path}` })),
    };
  }

  async #build({ content }: Desired, config: DesiredConfig, request: SourceRequest): Promise<ConfigContent> {
    const [recipe, scope] = await Promise.all([content.recipe(config), content.scope()]);
    const input = await this.fetch(recipe.input, lockedPins(recipe.pins), request);
    const { texts, sealed } = await this.#manifestsOf(input, config, request.signal);
    const objects = distinct(
      texts.flatMap((file) => objectsIn(file, scope, config.namespace)),
      config,
    );
    if (objects.length === 0 && config.built?.remotes.length)
      throw new FermataError('source', `${config.path} has no manifests`, {
        hint: 'Check its address and path. To remove its objects, remove the entry.',
      });
    const patched = await applyPatches(
      objects,
      recipe.patches,
      usualAliases,
      this.#kustomize.merging(request.signal),
    ).catch((error: unknown) => {
      if (!hasCode(error, 'values')) throw error;
      return refuse({ file: config.path }, error.message, error.hint ?? '');
    });
    return { objects: patched.filter((object) => object !== undefined), encrypted: [], sealed };
  }

  async #manifestsOf(
    input: Fetched,
    { path }: DesiredConfig,
    signal: AbortSignal,
  ): Promise<{ texts: TextFile[]; sealed: readonly SealedFile[] }> {
    if (input.type === 'kustomization') {
      const printed = await this.#kustomize.build(
        input.workspace.files,
        input.folder,
        { file: path },
        signal,
      );
      // One at a time, since together they may be larger than one file may be.
      const texts = printed
        .split(/^---\n/m)
        .map((text) => ({ path: `${path} (${builtName(text)}, as built)`, text }));
      return { texts, sealed: input.workspace.sealed };
    }
    const files = input.files.map((file) => {
      const sealed = { ...file, use: 'manifests' } as const;
      return { sealed, standIn: standInFor(sealed) };
    });
    return {
      texts: files.map(({ sealed, standIn }) => ({ path: sealed.path, text: standIn ?? sealed.text })),
      sealed: files.flatMap(({ sealed, standIn }) => (standIn === undefined ? [] : sealed)),
    };
  }
}

function objectsIn({ path, text }: TextFile, scope: Scope, namespace: string | undefined): KubeObject[] {
  const documents = parseYaml(text, path).map((node) => substitute(node, scope, path));
  return readManifests(documents, path, namespace).map(({ object }) => object);
}

/** Kustomize sorts keys, and indents by two. */
function builtName(text: string): string {
  return `${/^kind: (.*)/m.exec(text)?.[1] ?? ''}/${/^metadata:\n(?: .*\n|\n)*? {2}name: (.*)/m.exec(text)?.[1] ?? ''}`;
}

function distinct(objects: readonly KubeObject[], { path }: DesiredConfig): KubeObject[] {
  const byKey = new Map(objects.map((object) => [keyOf(object), object]));
  const twice = objects.find((object) => !sameJson(object, byKey.get(keyOf(object))));
  if (twice) refuse({ file: path }, `defines ${nameOf(twice)} twice, differently`, 'Keep one of them.');
  return [...byKey.values()];
}
