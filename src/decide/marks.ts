import { splitReleaseId } from '../fleet/desired-set.ts';
import { isKeptKind } from '../fleet/kinds.ts';
import { idOf, withMetadata, type KubeObject } from '../fleet/objects.ts';
import { valueAt } from '../json.ts';

// The labels and annotations by which an object shows who owns it, and that it must not be deleted.

/** The field managers of config, and of a release under each engine. */
export const MANAGER = 'fermata';
export const HELM_MANAGER = 'helm';
export const FLUX_MANAGER = 'helm-controller';
export const RELEASE_MANAGERS = [HELM_MANAGER, FLUX_MANAGER];

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const RELEASE_NAME = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
export const RESOURCE_POLICY = 'helm.sh/resource-policy';
/** On config objects as an annotation, and on Fermata's own records as a label. */
export const FLEET = 'fermata/fleet';
export const ADOPTED = 'fermata/adopted';
/** What a fleet left in the cluster, unmanaged: a label of a release's newest record, or a config object's annotation. */
export const LET_GO = 'fermata/let-go';
/** Holds the Lease, the ledgers and people's suspensions. */
export const SYSTEM_NAMESPACE = 'fermata-system';

export function annotationOf(object: KubeObject | undefined, name: string): string | undefined {
  return object?.metadata.annotations?.[name];
}

/** The release that an object names as its owner, which may be long gone. */
export function markedRelease(object: KubeObject): string | undefined {
  const [namespace, name] = [annotationOf(object, RELEASE_NAMESPACE), annotationOf(object, RELEASE_NAME)];
  return namespace && name ? `${namespace}/${name}` : undefined;
}

/** As Helm marks an object when it applies it. The stored manifest lacks these. */
export function markForRelease(object: KubeObject, release: string): KubeObject {
  const { namespace, name } = splitReleaseId(release);
  const mark = (
    target: KubeObject,
    field: 'labels' | 'annotations',
    added: Record<string, string>,
  ): KubeObject => {
    // Helm reads a key with no value as an empty one.
    const empty = Object.keys(target.metadata[field] ?? {}).filter(
      (key) => valueAt(target, 'metadata', field, key) === null,
    );
    return withMetadata(target, field, { ...Object.fromEntries(empty.map((key) => [key, ''])), ...added });
  };
  const labelled = mark(object, 'labels', { [MANAGED_BY]: 'Helm' });
  return mark(labelled, 'annotations', { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace });
}

export function isAdopted(object: KubeObject | undefined): boolean {
  return annotationOf(object, ADOPTED) === 'true';
}

export function hasKeepPolicy(object: KubeObject): boolean {
  return annotationOf(object, RESOURCE_POLICY) === 'keep';
}

/** With `keep` in its manifest and on itself, a release's object survives Helm's own commands too. */
export function withProtection(object: KubeObject, adopted: boolean, inRelease: boolean): KubeObject {
  const marked =
    adopted && !isAdopted(object) ? withMetadata(object, 'annotations', { [ADOPTED]: 'true' }) : object;
  const lacksKeep = inRelease && isKept(marked) && !hasKeepPolicy(marked);
  return lacksKeep ? withMetadata(marked, 'annotations', { [RESOURCE_POLICY]: 'keep' }) : marked;
}

/** Whether only `allowDelete` lets an object be deleted. */
export function isKept(object: KubeObject): boolean {
  return isKeptKind(idOf(object)) || isAdopted(object) || hasKeepPolicy(object);
}
