import type { PreparedChart } from '../../charts/chart-store.ts';
import { remember } from '../../collections.ts';
import { chartIdentity, definitionOf, mayBeEncrypted } from '../../fleet/desired-set.ts';
import type { ConfigContent, Desired, DesiredConfig, DesiredRelease } from '../../fleet/desired-set.ts';
import type { Patch } from '../../fleet/entries.ts';
import { asResolved, ownObjects, type KnownObjects } from '../../fleet/known-objects.ts';
import { keyOf, type KubeObject } from '../../fleet/objects.ts';
import { mergeValues, valuesOfDocuments } from '../../fleet/values.ts';
import type { Rendering } from '../../helm/renderer.ts';
import { digestOf, type JsonObject } from '../../json.ts';
import { foldStringData } from '../../plan/manifest.ts';
import type { Redactor } from '../../redactor.ts';
import { locateChart, refuseGitChartForFlux, type LocatedChart } from '../../sources/locate-chart.ts';
import type { SourceRequest } from '../../sources/source-store.ts';
import type { Toolbox } from '../toolbox.ts';
import { Decrypter } from './decrypter.ts';
import { noteObjects } from './secrets-seen.ts';
import { keyOfSource, mergeSources, type ValuesSource } from './values-from.ts';

export interface ReleaseInputs {
  readonly values: JsonObject;
  readonly patches: readonly Patch[];
  readonly located: LocatedChart;
  /** Equal inputs make no revision, whichever profile or file they come from. */
  readonly hash: string;
}

/** Loads, builds and decrypts what a pass needs of a desired set, each thing at most once. */
export class Inputs {
  readonly #desired: Desired;
  readonly #tools: Toolbox;
  readonly redactor: Redactor;
  /** Set once, as the pass begins. */
  known: KnownObjects;
  readonly #request: SourceRequest;
  readonly #decrypter: Decrypter;
  readonly #configs = new Map<string, Promise<ConfigContent>>();
  readonly #charts = new Map<string, Promise<LocatedChart>>();
  readonly #prepared = new Map<string, PreparedChart>();
  readonly #objects = new Map<string, Promise<KubeObject[]>>();
  readonly #content = new Map<string, ReturnType<Desired['content']['release']>>();

  constructor(desired: Desired, tools: Toolbox, redactor: Redactor, signal: AbortSignal) {
    this.#desired = desired;
    this.known = asResolved(desired.set);
    this.#tools = tools;
    this.redactor = redactor;
    this.#request = { registries: desired.set.registries, redactor, signal };
    this.#decrypter = new Decrypter(tools.sops, desired.content, redactor, signal);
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
          : valuesOfDocuments(await this.#decrypter.documentsOf(layer.encrypted), layer.encrypted.path),
      ),
    );
    // A ConfigMap that SOPS encrypted in git is a secret too, and only decrypting it tells which values are.
    const providers = release.valuesFrom.map((reference) =>
      this.known.providers.get(keyOfSource(release, reference)),
    );
    const feeding = this.#desired.set.configs.filter((config) =>
      (config.encrypted ? release.config : mayBeEncrypted(config) ? providers : []).includes(config.id),
    );
    if (release.valuesFrom.some(({ kind }) => kind === 'ConfigMap'))
      await Promise.all(feeding.map((config) => this.objectsOf(config)));
    const values = mergeValues([mergeSources(mergeValues(files), sources, this.redactor), content.values]);
    const located = await remember(this.#charts, release.id, () =>
      locateChart(release, this.#desired.content, this.#tools.sources, this.#request),
    );
    return {
      values,
      patches: content.patches,
      located,
      hash: digestOf([
        this.#desired.set.engine,
        chartIdentity(located.release.chart),
        values,
        content.patches,
      ]),
    };
  }

  async rendering(
    { values, patches, located }: ReleaseInputs,
    action: Rendering['action'],
    revision: number,
  ): Promise<Rendering> {
    const { chart, content, release } = located;
    if (this.#desired.set.engine === 'flux' && release.chart.type === 'git')
      refuseGitChartForFlux(located, this.#request.registries);
    // The store checks every file of a chart that it gives, and then keeps it for half an hour at least.
    const key = `${Math.floor(Date.now() / 60_000)} ${chartIdentity(chart)}`;
    const prepared =
      this.#prepared.get(key) ?? (await this.#tools.charts.obtain(chart, { ...this.#request, content }));
    this.#prepared.set(key, prepared);
    return { release, values, patches, action, revision, chart: prepared };
  }

  /** Those that the entry applies. */
  objectsOf(config: DesiredConfig): Promise<KubeObject[]> {
    return ownObjects(config, this.known, (one) => this.#listedObjects(one));
  }

  async keysOf(config: DesiredConfig): Promise<string[]> {
    const yields = new Set(this.known.overlaps.get(config.id)?.yields);
    return (await this.listedKeys(config)).filter((key) => !yields.has(key));
  }

  /** Also of the objects that it leaves to another entry. It decrypts only if their names are encrypted too. */
  async listedKeys(config: DesiredConfig): Promise<string[]> {
    const { objects, encrypted } = await this.#contentOf(config);
    if (encrypted.some((file) => !file.keys)) return (await this.#listedObjects(config)).map(keyOf);
    return [...objects.map(keyOf), ...encrypted.flatMap((file) => file.keys ?? [])];
  }

  #contentOf(config: DesiredConfig): Promise<ConfigContent> {
    return remember(this.#configs, config.id, () =>
      this.#tools.configs.contentOf(this.#desired, config, this.#request),
    );
  }

  #listedObjects(config: DesiredConfig): Promise<KubeObject[]> {
    return remember(this.#objects, config.id, async () => {
      const objects = await this.#decrypter.objectsOf(await this.#contentOf(config));
      noteObjects(this.redactor, objects);
      return objects.map(foldStringData);
    });
  }
}
