import { lazy } from '../collections.ts';
import type { Drift } from '../decide/drift-report.ts';
import { MANAGER } from '../decide/marks.ts';
import { driftedField } from '../decide/repair.ts';
import { FermataError } from '../errors.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { dryRuns } from '../kube/writer.ts';
import { diffFields } from '../plan/field-diff.ts';
import { HELM_API, HELM_RELEASE, requireFlux } from './flux-api.ts';
import { belongsTo } from './state.ts';

/** Reads one fleet's HelmRelease objects. Each is named as its release, in the release's namespace. */
export class FluxObjects {
  readonly fleet: string;
  readonly #kube: KubeClient;
  readonly #freed: ReadonlySet<string>;
  /** Of every owner, as they were when first asked for. */
  readonly all = lazy(() => this.#kube.list(HELM_RELEASE));
  readonly supports = lazy(() => requireFlux(this.#kube));
  readonly #seen = lazy(async () => {
    const own = (await this.all()).filter((object) => belongsTo(object, this.fleet));
    return new Map<string, KubeObject | undefined>(
      own.map((object) => [`${object.metadata.namespace ?? ''}/${object.metadata.name}`, object]),
    );
  });

  /** `freed` has the keys of other HelmReleases that a takeover has deleted, or in a dry run would have. */
  constructor(kube: KubeClient, fleet: string, freed: ReadonlySet<string> = new Set()) {
    this.#freed = freed;
    this.#kube = kube;
    this.fleet = fleet;
  }

  /** As it was last seen, at the cost of one request for all. */
  async known(id: string): Promise<KubeObject | undefined> {
    return (await this.#seen()).get(id);
  }

  async read(id: string): Promise<KubeObject | undefined> {
    const object = await this.#kube.get(`${HELM_RELEASE}/${id}`, HELM_API);
    if (object && !belongsTo(object, this.fleet)) {
      if (this.#freed.has(keyOf(object))) return undefined;
      throw new FermataError('config', `${nameOf(object)} exists, and is not this fleet's`, {
        hint: 'Rename one of them, or run fermata takeover.',
      });
    }
    (await this.#seen()).set(id, object);
    return object;
  }

  /** The fields in which the live source differs from this one, and who set them. Nothing if it does not exist. */
  async editsOf(source: KubeObject): Promise<Drift['fields'] | undefined> {
    const live = await this.#kube.get(keyOf(source), source.apiVersion);
    if (!live) return undefined;
    const restored = await dryRuns(this.#kube).setSpec(source);
    return diffFields(live.spec, restored.spec, ['spec']).map(({ path }) =>
      driftedField(live, path, MANAGER),
    );
  }
}
