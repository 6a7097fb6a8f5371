import type { ObjectId } from './objects.ts';

/** `Kind`, `Kind/name` or `Kind/namespace/name`, as a user writes it. */
export interface ObjectRef {
  /** In lower case: a kind, a plural or a short name. */
  readonly type: string;
  readonly group?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** The other names that a cluster knows a kind by: its plural and short names, in lower case. */
export type AliasesOf = (kind: Pick<ObjectId, 'group' | 'kind'>) => readonly string[];

const REFERENCE =
  /^([a-z][-a-z0-9]*)(?:\.([a-z0-9][-a-z0-9.]*))?(?:\/([a-z0-9][-a-z0-9]*)(?=\/))?(?:\/([^\s/%*]+))?$/i;

export function parseObjectRef(text: string): ObjectRef | undefined {
  const [, type, group, namespace, name] = REFERENCE.exec(text) ?? [];
  if (type === undefined || name === '.' || name === '..') return undefined;
  return { type: type.toLowerCase(), group: group?.toLowerCase(), namespace, name };
}

export function namesKind(
  ref: ObjectRef,
  kind: Pick<ObjectId, 'group' | 'kind'>,
  aliasesOf: AliasesOf,
): boolean {
  if (ref.group !== undefined && ref.group !== (kind.group || 'core')) return false;
  return ref.type === kind.kind.toLowerCase() || aliasesOf(kind).includes(ref.type);
}

/** Whether any of the references covers the object. A part that a reference leaves out matches anything. */
export function covers(references: readonly string[], id: ObjectId, aliasesOf: AliasesOf): boolean {
  return references.some((text) => {
    const ref = parseObjectRef(text);
    return (
      ref !== undefined &&
      namesKind(ref, id, aliasesOf) &&
      (ref.name ?? id.name) === id.name &&
      (ref.namespace ?? id.namespace) === id.namespace
    );
  });
}

const ANY_NAME = /\/\*$/;

/** `*`, `Kind/*` or `Kind/namespace/*`. Only `adopt` takes these. */
export function isWildcard(text: string): boolean {
  return (
    text === '*' || (ANY_NAME.test(text) && parseObjectRef(text.replace(ANY_NAME, '/any')) !== undefined)
  );
}

/** How `adopt` covers an object, if it does. Naming it wins. */
export function adoptionOf(
  adopt: readonly string[],
  id: ObjectId,
  aliasesOf: AliasesOf,
): 'by-name' | 'by-wildcard' | undefined {
  if (covers(adopt, id, aliasesOf)) return 'by-name';
  const named = adopt.map((text) => text.replace(ANY_NAME, () => `/${id.name}`));
  return adopt.includes('*') || covers(named, id, aliasesOf) ? 'by-wildcard' : undefined;
}

const SHORT_NAMES: Readonly<Record<string, string>> = {
  ConfigMap: 'cm',
  CronJob: 'cj',
  CustomResourceDefinition: 'crd',
  DaemonSet: 'ds',
  Deployment: 'deploy',
  HorizontalPodAutoscaler: 'hpa',
  Ingress: 'ing',
  Namespace: 'ns',
  NetworkPolicy: 'netpol',
  PersistentVolume: 'pv',
  PersistentVolumeClaim: 'pvc',
  Pod: 'po',
  PodDisruptionBudget: 'pdb',
  PriorityClass: 'pc',
  ReplicaSet: 'rs',
  Service: 'svc',
  ServiceAccount: 'sa',
  StatefulSet: 'sts',
  StorageClass: 'sc',
};

/** For plans, which have no cluster to ask: regular plurals, and Kubernetes' own short names. */
export const usualAliases: AliasesOf = ({ kind }) => {
  const plural = `${kind
    .toLowerCase()
    .replace(/s$/, 'se')
    .replace(/(?<![aeiou])y$/, 'ie')}s`;
  return [plural, SHORT_NAMES[kind] ?? plural];
};
