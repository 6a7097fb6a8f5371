import { isObject, textAt, type JsonObject } from '../json.ts';

export interface KubeObject extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: JsonObject & {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
}

/** Which object, whatever the version of its API. `group` and `namespace` are empty where there is none. */
export interface ObjectId {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** Where a client-side apply keeps its whole manifest. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function isKubeObject(value: unknown): value is KubeObject {
  return (
    isObject(value) &&
    Boolean(textAt(value, 'apiVersion') && textAt(value, 'kind') && textAt(value, 'metadata', 'name'))
  );
}

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function idOf({ apiVersion, kind, metadata }: KubeObject): ObjectId {
  return { group: groupOf(apiVersion), kind, namespace: metadata.namespace ?? '', name: metadata.name };
}

/** `Deployment.apps`, or `Service` in the core group. */
export function groupKind({ group, kind }: Pick<ObjectId, 'group' | 'kind'>): string {
  return group ? `${kind}.${group}` : kind;
}

export function kindOf(object: KubeObject): string {
  return groupKind(idOf(object));
}

/** `Deployment.apps/web/api`: the one spelling of an identity, for maps and stored records. */
export function keyOfId(id: ObjectId): string {
  return `${groupKind(id)}/${id.namespace}/${id.name}`;
}

export function keyOf(object: KubeObject): string {
  return keyOfId(idOf(object));
}

export function idOfKey(key: string): ObjectId {
  const [type = '', namespace = '', ...name] = key.split('/');
  const [kind = '', ...group] = type.split('.');
  return { group: group.join('.'), kind, namespace, name: name.join('/') };
}

/** `Deployment/web/api`: how messages name an object. It is also a valid reference to it. */
export function nameOf(subject: KubeObject | string): string {
  const { kind, namespace, name } = typeof subject === 'string' ? idOfKey(subject) : idOf(subject);
  return [kind, namespace, name].filter(Boolean).join('/');
}

/**
 * Whether an object that git wants is the object `key` of a cluster. Git cannot know the scope of a custom
 * kind, so it may have given a namespace to an object that has none.
 */
export function denotes(wanted: string, key: string): boolean {
  if (wanted === key) return true;
  return key.includes('//') && keyOfId({ ...idOfKey(wanted), namespace: '' }) === key;
}

/** Looks up by a cluster's key what git has under a key that `denotes` it. */
export function finderOf<T>(entries: readonly (readonly [string, T])[]): (key: string) => T | undefined {
  const exact = new Map(entries);
  const unplaced = new Map(entries.map(([key, value]) => [key.replace(/\/[^/]*\//, '//'), value]));
  return (key) => exact.get(key) ?? (key.includes('//') ? unplaced.get(key) : undefined);
}

export function inNamespace(object: KubeObject, namespace: string | undefined): KubeObject {
  if (object.metadata.namespace === namespace) return object;
  const { namespace: previous, ...metadata } = object.metadata;
  return { ...object, metadata: namespace ? { ...metadata, namespace } : metadata };
}

export function withMetadata(
  object: KubeObject,
  field: 'labels' | 'annotations',
  added: Readonly<Record<string, string>>,
): KubeObject {
  return { ...object, metadata: { ...object.metadata, [field]: { ...object.metadata[field], ...added } } };
}
