import { remember } from '../../collections.ts';
import { FermataError } from '../../errors.ts';
import { chartIdentity, definitionOf } from '../../fleet/desired-set.ts';
import type { Desired, DesiredConfig, DesiredRelease, EncryptedFile } from '../../fleet/desired-set.ts';
import type { Patch } from '../../fleet/documents.ts';
import { readManifests } from '../../fleet/manifests.ts';
import { keyOf, type KubeObject } from '../../fleet/objects.ts';
import { substitute } from '../../fleet/substitution.ts';
import { mergeValues, valuesOfDocuments } from '../../fleet/values.ts';
import { valueOf, type YamlNode } from '../../fleet/yaml/nodes.ts';
import type { Rendering } from '../../helm/renderer.ts';
import { digestOf, type JsonObject } from '../../json.ts';
import { foldStringData } from '../../plan/manifest.ts';
import type { Redactor } from '../../redactor.ts';
import type { Toolbox } from '../toolbox.ts';
import { noteObjects } from './secrets-seen.ts';
import { mergeSources, type ValuesSource } from './values-from.ts';

export interface ReleaseInputs {
  readonly values: JsonObject;
  readonly patches: readonly Patch[];
  /** Equal inputs make no revision, whichever profile or file they come from. */
  readonly hash: string;
}

/** Loads and decrypts what a pass needs of a desired set, each thing at most once. */
export class Inputs {
  readonly #desired: Desired;
  readonly #tools: Toolbox;
  readonly redactor: Redactor;
  readonly #signal: AbortSignal;
  readonly #decrypted = new Map<string, Promise<YamlNode[]>>();
  readonly #objects = new Map<string, Promise<KubeObject[]>>();
  readonly #content = new Map<string, ReturnType<Desired['content']['release']>>();

  constructor(desired: Desired, tools: Toolbox, redactor: Redactor, signal: AbortSignal) {
    this.#desired = desired;
    this.#tools = tools;
    this.redactor = redactor;
    this.#signal = signal;
  }

  /** Changes whenever the hash of its inputs could, and costs no download or decryption. */
  sourceOf(release: DesiredRelease, sources: readonly ValuesSource[]): string {
    return digestOf([definitionOf(release, this.#desired.set), sources.map((source) => source.text)]);
  }

  async ofRelease(release: DesiredRelease, sources: readonly ValuesSource[]): Promise<ReleaseInputs> {
    const content = await remember(this.#content, release.id, () => this.#desired.content.release(release));
    const files = await Promise.all(
      content.files.map(async (layer) =>
        'values' in layer
          ? layer.values
          : valuesOfDocuments(await this.#decrypt(layer.encrypted), layer.encrypted.path),
      ),
    );
    // A ConfigMap that SOPS encrypted in git is a secret too, and only decrypting it tells which values are.
    const feeding = this.#desired.set.configs.filter(
      ({ id, encrypted }) => encrypted && release.config.includes(id),
    );
    if (release.valuesFrom.some(({ kind }) => kind === 'ConfigMap'))
      await Promise.all(feeding.map((config) => this.objectsOf(config)));
    const values = mergeValues([mergeSources(mergeValues(files), sources, this.redactor), content.values]);
    return {
      values,
      patches: content.patches,
      hash: digestOf([this.#desired.set.engine, chartIdentity(release.chart), values, content.patches]),
    };
  }

  async rendering(
    release: DesiredRelease,
    { values, patches }: ReleaseInputs,
    action: Rendering['action'],
    revision: number,
  ): Promise<Rendering> {
    const { content, set } = this.#desired;
    const request = { content, registries: set.registries, redactor: this.redactor, signal: this.#signal };
    return {
      release,
      values,
      patches,
      action,
      revision,
      chart: await this.#tools.charts.obtain(release.chart, request),
    };
  }

  objectsOf(config: DesiredConfig): Promise<KubeObject[]> {
    return remember(this.#objects, config.id, async () => {
      const content = await this.#desired.content.config(config);
      const decrypted = await Promise.all(
        content.encrypted.map(async (file) => {
          const objects = readManifests(await this.#decrypt(file), file.path, file.namespace).map(
            ({ object }) => object,
          );
          const wanted = objects.filter((object) => file.keys?.includes(keyOf(object)) ?? true);
          if (wanted.length < (file.keys?.length ?? 0)) {
            throw new FermataError('secret', `${file.path} decrypts to other objects than it names`, {
              hint: 'Encrypt it again.',
            });
          }
          return wanted;
        }),
      );
      const objects = [...content.objects, ...decrypted.flat()];
      noteObjects(this.redactor, objects);
      return objects.map(foldStringData);
    });
  }

  /** The keys of an entry's objects. It decrypts only if their names are encrypted too. */
  async keysOf(config: DesiredConfig): Promise<string[]> {
    const { objects, encrypted } = await this.#desired.content.config(config);
    if (encrypted.some((file) => !file.keys)) return (await this.objectsOf(config)).map(keyOf);
    return [...objects.map(keyOf), ...encrypted.flatMap((file) => file.keys ?? [])];
  }

  #decrypt(file: EncryptedFile): Promise<YamlNode[]> {
    return remember(this.#decrypted, file.path, async () => {
      const { documents, secrets } = await this.#tools.sops.decrypt(file, this.#signal);
      this.redactor.learn(secrets.map((secret) => valueOf(secret)));
      const scope = await this.#desired.content.scope();
      const substituted = (node: YamlNode): YamlNode => substitute(node, scope, `${file.path} (decrypted)`);
      const clear = documents.map(substituted);
      this.redactor.learn(secrets.map((secret) => valueOf(substituted(secret))));
      return clear;
    });
  }
}
