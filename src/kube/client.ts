import { groupBy } from '../collections.ts';
import { FermataError } from '../errors.ts';
import { CRD, kindDefinedBy } from '../fleet/kinds.ts';
import {
  groupOf,
  idOf,
  idOfKey,
  inNamespace,
  isKubeObject,
  keyOf,
  kindOf,
  type KubeObject,
} from '../fleet/objects.ts';
import { objectsAt, textAt, valueAt, type JsonObject } from '../json.ts';
import { isNotFound, isStatus } from './api-error.ts';
import { Discovery, type Resource } from './discovery.ts';
import type { ApiRequest, Transport } from './transport.ts';

export interface ListOptions {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
}

type Route = Pick<Resource, 'apiVersion' | 'plural' | 'namespaced'>;

/** Every pass uses these, and a pass with nothing to do then needs no discovery. */
const WELL_KNOWN = new Map<string, Route>([
  ['/Secret', { apiVersion: 'v1', plural: 'secrets', namespaced: true }],
  ['/ConfigMap', { apiVersion: 'v1', plural: 'configmaps', namespaced: true }],
  ['/Namespace', { apiVersion: 'v1', plural: 'namespaces', namespaced: false }],
  ['coordination.k8s.io/Lease', { apiVersion: 'coordination.k8s.io/v1', plural: 'leases', namespaced: true }],
]);

/** Reads a cluster's objects, by key or by manifest. */
export class KubeClient {
  readonly transport: Transport;
  readonly discovery: Discovery;
  readonly guard: (() => void) | undefined;

  constructor(transport: Transport, discovery = new Discovery(transport), guard?: () => void) {
    this.transport = transport;
    this.discovery = discovery;
    this.guard = guard;
  }

  /** The same client, but a writer calls `guard` before each real write, which throws to prevent it. */
  guarded(guard: () => void): KubeClient {
    return new KubeClient(this.transport, this.discovery, guard);
  }

  /**
   * The objects as the cluster would place them: in their own namespace, in `namespace`, or in none. A CRD
   * among them speaks for a kind that is not served yet.
   */
  async place(objects: readonly KubeObject[], namespace?: string): Promise<KubeObject[]> {
    const crds = objects.filter((object) => kindOf(object) === CRD);
    const scopes = new Map(
      crds.map((crd) => [kindDefinedBy(crd), textAt(crd, 'spec', 'scope') !== 'Cluster']),
    );
    for (const [kind, [first]] of groupBy(objects, kindOf))
      scopes.set(kind, (await this.#route(keyOf(first)))?.namespaced ?? scopes.get(kind) ?? true);
    return objects.map((object) =>
      inNamespace(object, scopes.get(kindOf(object)) ? object.metadata.namespace || namespace : undefined),
    );
  }

  async version(): Promise<string | undefined> {
    return textAt(await this.transport.send({ method: 'GET', path: '/version' }), 'gitVersion');
  }

  /** The watch events of one object since the version in hand, as far back as the API server remembers. */
  async eventsSince(object: KubeObject): Promise<JsonObject[]> {
    const { name, resourceVersion } = object.metadata;
    const path = await this.pathFor(object);
    const query = {
      watch: 'true',
      fieldSelector: `metadata.name=${name}`,
      resourceVersion,
      timeoutSeconds: '1',
    };
    return objectsAt(
      await this.transport.send({ method: 'GET', path: path.slice(0, path.lastIndexOf('/')), query }),
    );
  }

  async serves(object: KubeObject): Promise<boolean> {
    return (await this.#route(keyOf(object), object.apiVersion)) !== undefined;
  }

  /** Nothing only if the object, or its whole kind, does not exist. It is read in `apiVersion` if that is served. */
  async get(key: string, apiVersion?: string): Promise<KubeObject | undefined> {
    const route = (await this.#route(key, apiVersion)) ?? (apiVersion ? await this.#route(key) : undefined);
    const { namespace } = idOfKey(key);
    if (!route || (route.namespaced && namespace === '')) return undefined;
    try {
      return await this.objectAt({ method: 'GET', path: pathOf(route, key) });
    } catch (error) {
      if (isNotFound(error)) return undefined;
      if (!isStatus(error, 404)) throw error;
      // A bare 404 comes for a kind that has just gone, but also from a gateway that lost its route.
      await this.discovery.refresh();
      if (await this.discovery.find(idOfKey(key))) throw error;
      return undefined;
    }
  }

  /** `type` is `Kind.group`. A kind that is not served has no objects. */
  async list(type: string, options: ListOptions = {}): Promise<KubeObject[]> {
    const key = `${type}/${options.namespace ?? ''}/`;
    const route = await this.#route(key);
    if (!route) return [];
    const { labelSelector, fieldSelector, metadataOnly } = options;
    const accept = metadataOnly
      ? 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1'
      : undefined;
    const items: KubeObject[] = [];
    let next: string | undefined;
    do {
      const query = { labelSelector, fieldSelector, continue: next, limit: metadataOnly ? undefined : '100' };
      const page = await this.transport.send({ method: 'GET', path: pathOf(route, key), query, accept });
      if (valueAt(page, 'items') === undefined)
        throw new FermataError('api', `the list of ${type} is not a list`);
      const typed = objectsAt(page, 'items').map((item) => ({
        ...item,
        apiVersion: route.apiVersion,
        kind: idOfKey(key).kind,
      }));
      items.push(...typed.filter((item): item is KubeObject => isKubeObject(item)));
      next = textAt(page, 'metadata', 'continue');
    } while (next);
    return items;
  }

  async objectAt(request: ApiRequest): Promise<KubeObject> {
    const body = await this.transport.send(request);
    if (!isKubeObject(body)) throw new FermataError('api', `the answer for ${request.path} is not an object`);
    return body;
  }

  async #route(key: string, apiVersion?: string): Promise<Route | undefined> {
    const id = idOfKey(key);
    const known = WELL_KNOWN.get(`${id.group}/${id.kind}`);
    return known && known.apiVersion === (apiVersion ?? known.apiVersion)
      ? known
      : this.discovery.find(id, apiVersion);
  }

  async pathFor(object: KubeObject): Promise<string> {
    const route = await this.#route(keyOf(object), object.apiVersion);
    if (!route) {
      throw new FermataError('api', `the cluster does not serve ${object.kind} in ${object.apiVersion}`, {
        hint: 'Correct the apiVersion, or name the release that brings its CRD in after or dependsOn.',
      });
    }
    if (route.namespaced && idOf(object).namespace === '') {
      throw new FermataError('config', `${object.kind}/${object.metadata.name} has no namespace`, {
        hint: 'Set metadata.namespace, or namespace on the config entry.',
      });
    }
    return pathOf(route, keyOf(object));
  }
}

function pathOf({ apiVersion, plural, namespaced }: Route, key: string): string {
  const { namespace, name } = idOfKey(key);
  const steps = [
    ...(namespaced && namespace ? ['namespaces', namespace] : []),
    plural,
    ...(name ? [name] : []),
  ];
  return `/${groupOf(apiVersion) ? 'apis' : 'api'}/${apiVersion}/${steps.map(encodeURIComponent).join('/')}`;
}
