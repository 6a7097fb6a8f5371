import { lazy, remember } from '../collections.ts';
import { FermataError, hasCode } from '../errors.ts';
import { chartIdentity } from '../fleet/desired-set.ts';
import type {
  ConfigContent,
  Desired,
  DesiredConfig,
  DesiredRelease,
  EncryptedFile,
} from '../fleet/desired-set.ts';
import type { Patch } from '../fleet/entries.ts';
import { asResolved, ownObjects, withKnownObjects, type KnownObjects } from '../fleet/known-objects.ts';
import { readManifests } from '../fleet/manifests.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { unsealed } from '../fleet/sealed-values.ts';
import { substitute } from '../fleet/substitution.ts';
import { mergeValues, valuesOfDocuments } from '../fleet/values.ts';
import type { YamlNode } from '../fleet/yaml/nodes.ts';
import { digestOf, valueAt, type JsonObject } from '../json.ts';
import { keyOfSource, mergeSources, readSources } from '../pass/inputs/values-from.ts';
import type { Toolbox } from '../pass/toolbox.ts';
import { foldStringData } from '../plan/manifest.ts';
import { Redactor } from '../redactor.ts';
import { locateChart, type LocatedChart } from '../sources/locate-chart.ts';
import type { SourceRequest } from '../sources/source-store.ts';
import { placeholderFor, withPlaceholders } from './placeholders.ts';

/** A release's inputs as far as git alone knows them. */
export interface OfflineInputs {
  readonly release: DesiredRelease;
  readonly values: JsonObject;
  readonly patches: readonly Patch[];
  /** It rejects for a chart in git that cannot be had. */
  readonly located: Promise<LocatedChart>;
  /** Whether placeholders stand in for some of its values. */
  readonly incomplete: boolean;
  /** Of all that decides its render. */
  readonly rendered: string;
  /** Also of what the render cannot see, such as a Secret in git that it reads by `valuesFrom`. */
  readonly hash: string;
}

/** What it takes to fetch and build. */
export interface Means {
  readonly tools: Pick<Toolbox, 'configs' | 'sources'>;
  readonly request: SourceRequest;
}

/** For a plan that runs no program and fetches nothing. */
export class NotBuilt extends FermataError {
  constructor() {
    super('source', 'this plan builds nothing');
  }
}

/** One cluster at one commit, read with no cluster and no key. */
export class Side {
  readonly desired: Desired;
  readonly #means: Means | undefined;
  readonly #contents = new Map<string, Promise<ConfigContent>>();
  readonly #objects = new Map<string, Promise<KubeObject[]>>();

  constructor(desired: Desired, means?: Means) {
    this.desired = desired;
    this.#means = means;
  }

  /** With a built entry in the set, this builds them all. One that fails counts as listing nothing. */
  readonly known: () => Promise<KnownObjects> = lazy(async () => {
    const { set } = this.desired;
    if (!set.configs.some(({ built }) => built)) return asResolved(set);
    const keys = set.configs.map(
      async (config) => [config.id, (await this.#listedObjects(config).catch(orNone)).map(keyOf)] as const,
    );
    return withKnownObjects(set, new Map(await Promise.all(keys)));
  });

  /** As git gives it, with any ciphertext. */
  contentOf(config: DesiredConfig): Promise<ConfigContent> {
    return remember(this.#contents, config.id, async () => {
      if (!config.built) return this.desired.content.config(config);
      if (!this.#means) throw new NotBuilt();
      return this.#means.tools.configs.contentOf(this.desired, config, this.#means.request);
    });
  }

  /** Those that the entry applies, with a placeholder for each encrypted value. */
  async objectsOf(config: DesiredConfig): Promise<KubeObject[]> {
    return ownObjects(config, await this.known(), (one) => this.#listedObjects(one));
  }

  #listedObjects(config: DesiredConfig): Promise<KubeObject[]> {
    return remember(this.#objects, config.id, async () => {
      const { objects, encrypted, sealed = [] } = await this.contentOf(config);
      const whole = await Promise.all(
        encrypted.map(async ({ keys, ...file }) => {
          const named = keys ? readManifests(await this.#read(file), file.path, file.namespace) : [];
          return named.map(({ object }) => object).filter((object) => keys?.includes(keyOf(object)));
        }),
      );
      const shown =
        sealed.length > 0
          ? objects.map((one) => unsealed(one, (text) => ({ value: placeholderFor(text) })))
          : objects;
      return [...shown, ...whole.flat()].map(foldStringData);
    });
  }

  async inputsOf(release: DesiredRelease): Promise<OfflineInputs> {
    const { content } = this.desired;
    const { files, values: inline, patches } = await content.release(release);
    const layers = await Promise.all(
      files.map(async (file) =>
        'values' in file
          ? file.values
          : valuesOfDocuments(await this.#read(file.encrypted), file.encrypted.path),
      ),
    );

    const known = release.valuesFrom.length > 0 ? (await this.known()).set : undefined;
    const fedBy = known?.releases.find(({ id }) => id === release.id)?.config;
    const feeding = known?.configs.filter(({ id }) => fedBy?.includes(id)) ?? [];
    const inGit = new Map(
      (await Promise.all(feeding.map((config) => this.objectsOf(config).catch(orNone))))
        .flat()
        .map((object) => [keyOf(object), object]),
    );
    const read = await readSources(release, (key) =>
      Promise.resolve(key.startsWith('ConfigMap/') ? inGit.get(key) : undefined),
    );
    const sources = read.map((source) => {
      const { targetPath, optional } = source.reference;
      return source.text === undefined && targetPath !== undefined && !optional
        ? { ...source, text: `from-${source.reference.name}` }
        : source;
    });
    const values = mergeValues([mergeSources(mergeValues(layers), sources, new Redactor()), inline]);

    const located = this.#locate(release);
    const { chart } = await located.then(
      (found) => found.release,
      () => release,
    );
    const rendered = digestOf([release.id, chartIdentity(chart), values, patches]);
    const unseen = read.flatMap(({ text, reference }) =>
      text === undefined
        ? [[reference, valueAt(inGit.get(keyOfSource(release, reference)), 'data', reference.key)]]
        : [],
    );
    const ciphertexts = files.flatMap((file) => ('encrypted' in file ? [file.encrypted.text] : []));
    const incomplete = unseen.length + ciphertexts.length > 0;
    return {
      release,
      values,
      patches,
      located,
      incomplete,
      rendered,
      hash: digestOf([rendered, unseen, ciphertexts]),
    };
  }

  #locate(release: DesiredRelease): Promise<LocatedChart> {
    if (!this.#means) return Promise.reject(new NotBuilt());
    return locateChart(release, this.desired.content, this.#means.tools.sources, this.#means.request);
  }

  async #read(file: EncryptedFile): Promise<YamlNode[]> {
    const scope = await this.desired.content.scope();
    return withPlaceholders(file).map((document) => substitute(document, scope, file.path));
  }
}

/** For a config entry that cannot be read. Whoever compares that entry itself says why. */
export function orNone(error: unknown): never[] {
  if (!(error instanceof FermataError) || hasCode(error, 'interrupted')) throw error;
  return [];
}
