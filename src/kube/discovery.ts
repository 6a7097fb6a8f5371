import { coalesce, poll, type PollOptions } from '../async.ts';
import { sortedSet } from '../collections.ts';
import { FermataError } from '../errors.ts';
import { namesKind, type AliasesOf, type ObjectRef } from '../fleet/object-ref.ts';
import { groupKind, groupOf, type KubeObject, type ObjectId } from '../fleet/objects.ts';
import { objectsAt, textAt, valueAt, type Json, type JsonObject } from '../json.ts';
import { unless } from './api-error.ts';
import type { Transport } from './transport.ts';

/** One version of one kind, as the cluster serves it. */
export interface Resource {
  readonly apiVersion: string;
  readonly group: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly aliases: readonly string[];
}

/** What a cluster serves at one moment. */
export class Catalog {
  readonly #byKind = new Map<string, Resource[]>();
  readonly #resources: readonly Resource[];
  readonly #silentGroups: ReadonlySet<string>;

  /** `resources` come with the preferred version of each group first. */
  constructor(resources: readonly Resource[], silentGroups: ReadonlySet<string>) {
    this.#resources = resources;
    this.#silentGroups = silentGroups;
    for (const resource of resources) {
      this.#byKind.set(groupKind(resource), [...(this.#byKind.get(groupKind(resource)) ?? []), resource]);
    }
  }

  /** In `apiVersion`, or else in the preferred one. */
  find(kind: Pick<ObjectId, 'group' | 'kind'>, apiVersion?: string): Resource | undefined {
    return this.#byKind.get(groupKind(kind))?.find((r) => r.apiVersion === (apiVersion ?? r.apiVersion));
  }

  /** An aggregated API that is down has not lost its objects. */
  assertAnswers(group: string): void {
    if (!this.#silentGroups.has(group)) return;
    throw new FermataError('api', `the API ${group} does not answer`, { hint: 'Check its APIService.' });
  }

  /** Every kind that a reference may mean. */
  named(ref: ObjectRef): Resource[] {
    const preferred = [...this.#byKind.values()].flatMap((versions) => versions.slice(0, 1));
    return preferred.filter((resource) => namesKind(ref, resource, this.aliasesOf));
  }

  readonly aliasesOf: AliasesOf = (kind) => this.find(kind)?.aliases ?? [];

  /** As a chart's `.Capabilities.APIVersions` lists them. */
  apiVersions(): string[] {
    return sortedSet(
      this.#resources.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]),
    );
  }
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

export class Discovery {
  readonly #transport: Transport;
  #catalog: Promise<Catalog> | undefined;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  catalog(): Promise<Catalog> {
    return (this.#catalog ??= this.refresh());
  }

  readonly refresh: () => Promise<Catalog> = coalesce(() => {
    const reading = this.#read();
    this.#catalog = reading;
    reading.catch(() => (this.#catalog = undefined));
    return reading;
  });

  /** Nothing only if a fresh look shows that the cluster does not serve the kind. */
  async find(kind: Pick<ObjectId, 'group' | 'kind'>, apiVersion?: string): Promise<Resource | undefined> {
    const known = (await this.#catalog)?.find(kind, apiVersion);
    if (known) return known;
    const fresh = await this.refresh();
    const found = fresh.find(kind, apiVersion);
    if (!found) fresh.assertAnswers(kind.group);
    return found;
  }

  /** Waits until every served version of the CRDs is listed. */
  async awaitKinds(crds: readonly KubeObject[], options: PollOptions): Promise<void> {
    const lists = (catalog: Catalog, crd: KubeObject): boolean => {
      const [group = '', kind = ''] = [textAt(crd, 'spec', 'group'), textAt(crd, 'spec', 'names', 'kind')];
      const served = objectsAt(crd, 'spec', 'versions').filter((version) => version.served === true);
      return served.every((version) =>
        catalog.find({ group, kind }, `${group}/${textAt(version, 'name') ?? ''}`),
      );
    };
    await poll(this.refresh, (catalog) => crds.every((crd) => lists(catalog, crd)), options);
  }

  async #read(): Promise<Catalog> {
    const silent = new Set<string>();
    const lists = await Promise.all(
      ['/api', '/apis'].map(async (path) => {
        const body = await this.#transport.send({ method: 'GET', path, accept: AGGREGATED });
        return textAt(body, 'kind') === 'APIGroupDiscoveryList'
          ? readAggregated(body, silent)
          : this.#readEachGroup(path, body, silent);
      }),
    );
    return new Catalog(lists.flat(), silent);
  }

  /** Before Kubernetes 1.27, and behind some proxies, each version has to be asked. */
  async #readEachGroup(path: string, index: Json, silent: Set<string>): Promise<Resource[]> {
    const versions = objectsAt(index, 'groups').flatMap((group) => objectsAt(group, 'versions'));
    const apiVersions =
      path === '/api' ? ['v1'] : versions.map((version) => textAt(version, 'groupVersion') ?? '');
    const lists = await Promise.all(
      apiVersions.map(async (apiVersion) => {
        const body = await unless(
          [403, 404, 503],
          this.#transport.send({ method: 'GET', path: `${path}/${apiVersion}` }),
        );
        if (body === undefined) silent.add(groupOf(apiVersion));
        return objectsAt(body, 'resources')
          .filter((entry) => !textAt(entry, 'name')?.includes('/'))
          .map((entry) =>
            resourceOf(
              apiVersion,
              textAt(entry, 'kind'),
              textAt(entry, 'name'),
              entry.namespaced === true,
              entry,
            ),
          );
      }),
    );
    return lists.flat();
  }
}

function readAggregated(body: Json, silent: Set<string>): Resource[] {
  return objectsAt(body, 'items').flatMap((item) => {
    const group = textAt(item, 'metadata', 'name') ?? '';
    return objectsAt(item, 'versions').flatMap((version) => {
      if (version.freshness === 'Stale') silent.add(group);
      const apiVersion = [group, textAt(version, 'version')].filter(Boolean).join('/');
      return objectsAt(version, 'resources').map((entry) =>
        resourceOf(
          apiVersion,
          textAt(entry, 'responseKind', 'kind'),
          textAt(entry, 'resource'),
          entry.scope === 'Namespaced',
          entry,
        ),
      );
    });
  });
}

function resourceOf(
  apiVersion: string,
  kind: string | undefined,
  plural: string | undefined,
  namespaced: boolean,
  entry: JsonObject,
): Resource {
  const shortNames = valueAt(entry, 'shortNames');
  const aliases = [plural, ...(Array.isArray(shortNames) ? shortNames : [])].filter(
    (name) => typeof name === 'string',
  );
  return {
    apiVersion,
    group: groupOf(apiVersion),
    kind: kind ?? '',
    plural: plural ?? '',
    namespaced,
    aliases,
  };
}
