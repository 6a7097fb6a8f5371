import type { KubeObject } from '../fleet/objects.ts';
import { objectsAt } from '../json.ts';
import type { KubeClient } from './client.ts';

/** The claims that the garbage collector would take with a StatefulSet. */
export async function claimsOwnedBy(kube: KubeClient, set: KubeObject): Promise<KubeObject[]> {
  const { namespace, uid } = set.metadata;
  const claims = await kube.list('PersistentVolumeClaim', { namespace, metadataOnly: true });
  return claims.filter((claim) =>
    objectsAt(claim, 'metadata', 'ownerReferences').some((owner) => owner.uid === uid),
  );
}
