import type { LimitFunction } from 'p-limit';
import pRetry from 'p-retry';

import type { PreparedChart } from '../charts/chart-store.ts';
import { sortedSet } from '../collections.ts';
import { withObjects, type HelmRecord } from '../decide/helm-record.ts';
import { FermataError } from '../errors.ts';
import type { DesiredRelease } from '../fleet/desired-set.ts';
import { millisecondsOf } from '../fleet/duration.ts';
import type { Patch } from '../fleet/entries.ts';
import type { KubeObject } from '../fleet/objects.ts';
import { fromJson, isObject, type JsonObject } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import { objectsOf } from '../plan/manifest.ts';
import { applyPatches, type Merge } from '../plan/patches.ts';
import type { Kustomize } from '../sources/kustomize.ts';
import type { HelmProgram } from './helm-program.ts';
import { Interruption } from './interruption.ts';
import { parseRecord } from './records.ts';

/** All that decides what a release renders. */
export interface Rendering {
  readonly release: DesiredRelease;
  readonly chart: PreparedChart;
  readonly values: JsonObject;
  readonly patches: readonly Patch[];
  readonly action: 'install' | 'upgrade';
  readonly revision: number;
}

/** Is told the keys of the Secrets that a chart read, before anything that may quote them is given out. */
type OnLookups = (keys: readonly string[]) => Promise<void>;

/** A render gets the release's timeout, and no less than this. */
const SHORTEST_RENDER = 30_000;

/** Has Helm render for one cluster. Helm reads it for `lookup` and `.Capabilities`, and for nothing else. */
export class HelmRenderer {
  readonly #program: HelmProgram;
  readonly #share: LimitFunction;
  readonly #merge: Merge;
  readonly #kube: KubeClient;
  readonly #signal: AbortSignal;
  readonly #onLookups: OnLookups;

  constructor(
    programs: { helm: HelmProgram; kustomize: Kustomize },
    kube: KubeClient,
    signal: AbortSignal,
    onLookups: OnLookups,
  ) {
    this.#onLookups = onLookups;
    this.#program = programs.helm;
    this.#share = programs.helm.share();
    this.#merge = programs.kustomize.merging(signal);
    this.#kube = kube;
    this.#signal = signal;
  }

  /** The record that Helm would store, as it rendered it, and the keys of the Secrets that the chart looked up. */
  async render({
    release,
    chart,
    values,
    action,
    revision,
  }: Rendering): Promise<{ record: HelmRecord; lookups: string[] }> {
    const { name, namespace, policy } = release;
    // From the real history, Helm would refuse to render over a pending revision or an API that is no longer served.
    const last = {
      name,
      namespace,
      version: revision - 1,
      info: { status: 'deployed' },
      chart: { metadata: {} },
    };
    const flags = {
      namespace,
      'dry-run': 'server',
      output: 'json',
      'server-side': policy.serverSide,
      'skip-crds': true,
      'take-ownership': true,
      'disable-openapi-validation': true,
      ...(action === 'upgrade' && { 'reset-values': true }),
    };
    const signal = this.#signal;
    let lookups: string[] = [];
    const onReads = (paths: string[]): Promise<void> => this.#onLookups((lookups = secretsAmong(paths)));
    const call = {
      command: action,
      flags,
      operands: [name, chart.path],
      values,
      signal,
      cluster: {
        endpoint: this.#kube.transport.endpoint,
        history: action === 'upgrade' ? [last] : [],
        onReads,
      },
      renderWithin: Math.max(millisecondsOf(policy.timeout), SHORTEST_RENDER),
    };
    const printed = await pRetry(() => this.#share(() => this.#program.run(call)), {
      retries: 2,
      minTimeout: 500,
      factor: 4,
      signal,
      shouldRetry: ({ error }) => error instanceof Interruption,
    });
    const json = printed.startsWith('{') ? fromJson(printed) : undefined;
    if (!isObject(json)) throw new FermataError('helm', 'helm did not print the release as JSON');
    return { record: await parseRecord(this.#kube, json, `${release.id} ${revision}`), lookups };
  }

  async patch(record: HelmRecord, { release, patches }: Rendering): Promise<HelmRecord> {
    if (patches.length === 0) return record;
    const { aliasesOf } = await this.#kube.discovery.catalog();
    const before = [
      ...record.documents.flatMap(({ objects }) => objects),
      ...record.hooks.map(({ object }) => object),
    ];
    const after = await applyPatches(before, patches, aliasesOf, this.#merge);
    const placed = await this.#kube.place(
      after.filter((object) => object !== undefined),
      release.namespace,
    );
    const patched = new Map(
      before.filter((_, index) => after[index]).map((object, index) => [object, placed[index]]),
    );
    return withObjects(record, (object) => patched.get(object));
  }

  /** The CRDs of the chart, and of the subcharts that the values enable. */
  async crds({ release: { name, namespace, policy }, chart, values }: Rendering): Promise<KubeObject[]> {
    if (chart.crdsPath === undefined || policy.crds === 'skip') return [];
    const call = {
      command: 'template',
      flags: { namespace, 'include-crds': true },
      values,
      signal: this.#signal,
    } as const;
    const printed = await this.#program.run({ ...call, operands: [name, chart.crdsPath] });
    return this.#kube.place(objectsOf(printed), namespace);
  }
}

/** A list has a key with no name, and if it is of all namespaces, none of those either. */
function secretsAmong(paths: readonly string[]): string[] {
  const found = paths.map((path) => /\/api\/v1(?:\/namespaces\/([^/]+))?\/secrets(?:\/([^/]+))?$/.exec(path));
  return sortedSet(found.flatMap((match) => (match ? [`Secret/${match[1] ?? ''}/${match[2] ?? ''}`] : [])));
}
