import { coalesce } from '../async.ts';
import { remember } from '../collections.ts';
import { CRD } from '../fleet/kinds.ts';
import { groupOf, keyOf, keyOfId, kindOf, type KubeObject } from '../fleet/objects.ts';
import { objectsAt, textAt } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';

/** An object of a kept kind, and all that own it, at any depth. */
export interface OwnedKept {
  readonly key: string;
  readonly owners: readonly KubeObject[];
}

const CLAIM = 'PersistentVolumeClaim';

/** Finds the objects of kept kinds that the garbage collector could take. There are few, so it goes up from them. */
export class KeptObjects {
  readonly #kube: KubeClient;
  readonly #readers = new Map<string | undefined, () => Promise<OwnedKept[]>>();

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  /** As they are now, in one namespace or everywhere. An object in a namespace can own nothing outside it. */
  withOwners(namespace: string | undefined): Promise<OwnedKept[]> {
    return remember(this.#readers, namespace, () => coalesce(() => this.#read(namespace)))();
  }

  async #read(namespace: string | undefined): Promise<OwnedKept[]> {
    const kinds = namespace === undefined ? [CLAIM, 'PersistentVolume', 'Namespace', CRD] : [CLAIM];
    const lists = await Promise.all(
      kinds.map((kind) => this.#kube.list(kind, { namespace, metadataOnly: true })),
    );
    const read = new Map<string, Promise<KubeObject | undefined>>();
    const ownersOf = async (object: KubeObject): Promise<KubeObject[]> => {
      const owners = objectsAt(object, 'metadata', 'ownerReferences').map(async (reference) => {
        const [apiVersion = '', kind = '', name = ''] = ['apiVersion', 'kind', 'name'].map((field) =>
          textAt(reference, field),
        );
        const key = keyOfId({
          group: groupOf(apiVersion),
          kind,
          namespace: object.metadata.namespace ?? '',
          name,
        });
        const owner = await remember(read, key, () => this.#kube.get(key, apiVersion));
        return owner && owner.metadata.uid === reference.uid && !isScratchOf(object, owner) ? [owner] : [];
      });
      return (await Promise.all(owners)).flat();
    };
    const follow = async (kept: KubeObject): Promise<OwnedKept> => {
      const owners = new Set(await ownersOf(kept));
      for (const owner of owners) for (const above of await ownersOf(owner)) owners.add(above);
      return { key: keyOf(kept), owners: [...owners] };
    };
    const found = await Promise.all(
      lists
        .flat()
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(follow),
    );
    return found.filter(({ owners }) => owners.length > 0);
  }
}

/** The claim of a pod's `ephemeral` volume goes with that pod anyway. */
function isScratchOf(claim: KubeObject, pod: KubeObject): boolean {
  return (
    kindOf(claim) === CLAIM &&
    kindOf(pod) === 'Pod' &&
    objectsAt(pod, 'spec', 'volumes').some(
      (volume) =>
        volume.ephemeral && claim.metadata.name === `${pod.metadata.name}-${textAt(volume, 'name') ?? ''}`,
    )
  );
}
