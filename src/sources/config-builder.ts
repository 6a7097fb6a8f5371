import { SharedWork } from '../charts/shared-work.ts';
import { hasCode } from '../errors.ts';
import {
  mayBeEncrypted,
  type ConfigContent,
  type Desired,
  type DesiredConfig,
} from '../fleet/desired-set.ts';
import { lockedPins } from '../fleet/lock-file.ts';
import { readManifests } from '../fleet/manifests.ts';
import { usualAliases } from '../fleet/object-ref.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { refuse } from '../fleet/problem.ts';
import { addressOf, type SealedFile, type TextFile } from '../fleet/recipe.ts';
import { OPENING } from '../fleet/references.ts';
import { standInFor } from '../fleet/sealed-values.ts';
import { substitute, type Scope } from '../fleet/substitution.ts';
import { childOf, textNode, textOf, type YamlNode } from '../fleet/yaml/nodes.ts';
import { parseYaml } from '../fleet/yaml/parse-yaml.ts';
import { sameJson } from '../json.ts';
import { applyPatches } from '../plan/patches.ts';
import { emptySource, fetchInput, type Fetched } from './fetch-input.ts';
import type { Kustomize } from './kustomize.ts';
import { requireReach, type SourceRequest, type SourceStore } from './source-store.ts';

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

  async #build({ content }: Desired, config: DesiredConfig, request: SourceRequest): Promise<ConfigContent> {
    const [recipe, scope] = await Promise.all([content.recipe(config), content.scope()]);
    const input = await fetchInput(recipe.input, {
      sources: this.#sources,
      pins: lockedPins(recipe.pins),
      request,
    });
    const { texts, sealed } = await this.#manifestsOf(input, config, request.signal);
    const objects = distinct(
      texts.flatMap((file) => objectsIn(file, scope, config.namespace)),
      config,
    );
    if (objects.length === 0 && config.built?.remotes.length) throw emptySource(config.path);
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
  const documents = parseYaml(text, path).map((node) => withTextData(substitute(node, scope, path), node));
  return readManifests(documents, path, namespace).map(({ object }) => object);
}

/** A generator's literal is text, and there is no way to quote it so that a variable's number stays text. */
function withTextData(substituted: YamlNode, written: YamlNode): YamlNode {
  const data = childOf(substituted, 'data');
  if (textOf(written, 'kind') !== 'ConfigMap' || substituted.kind !== 'map' || data?.kind !== 'map')
    return substituted;
  const entries = data.entries.map((entry) => {
    const isVariable =
      textOf(written, 'data', entry.text)?.startsWith(OPENING) && entry.value.kind === 'scalar';
    return isVariable ? { ...entry, value: textNode(textOf(entry.value) ?? '', entry.line) } : entry;
  });
  return {
    ...substituted,
    entries: substituted.entries.map((entry) =>
      entry.value === data ? { ...entry, value: { ...data, entries } } : entry,
    ),
  };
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
