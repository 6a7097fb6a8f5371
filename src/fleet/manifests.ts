import { scopeOf, spellingOf } from './kinds.ts';
import { idOf, inNamespace, isKubeObject, nameOf, type KubeObject } from './objects.ts';
import { Problems, refuse, type Place } from './problem.ts';
import { childOf, isNull, itemsOf, lineOf, textOf, valueOf, type YamlNode } from './yaml/nodes.ts';

export interface Manifest {
  readonly object: KubeObject;
  readonly place: Place;
}

/** The documents of a file, with each `List` replaced by its items. */
export function withoutLists(documents: readonly YamlNode[]): YamlNode[] {
  return documents.flatMap((document) => {
    const kind = textOf(document, 'kind');
    const isList = kind === 'List' || (kind?.endsWith('List') && childOf(document, 'items'));
    return isList ? withoutLists(itemsOf(document, 'items')) : [document];
  });
}

/** The objects of a config file. `namespace` is for those that name none. */
export function readManifests(documents: readonly YamlNode[], file: string, namespace?: string): Manifest[] {
  const problems = new Problems();
  const manifests = withoutLists(documents).flatMap((node) => {
    const place = { file, line: node.line };
    return (
      problems.attempt(() => ({ object: placed(readObject(node, place), namespace, place), place })) ?? []
    );
  });
  problems.throwIfAny();
  return manifests;
}

function readObject(node: YamlNode, place: Place): KubeObject {
  if (textOf(node, 'apiVersion')?.startsWith('kustomize.config.k8s.io/')) refuseKustomization(place);
  for (const path of [
    ['metadata', 'name'],
    ['metadata', 'namespace'],
  ]) {
    const name = childOf(node, ...path);
    if (name && !isNull(name) && (name.kind !== 'scalar' || typeof name.value !== 'string')) {
      refuse({ ...place, line: name.line, field: path.join('.') }, 'is not a string', 'Put it in quotes.');
    }
  }
  const object = valueOf(node);
  if (!isKubeObject(object)) {
    const fix = 'Give it apiVersion, kind and metadata.name, or move the file out of config.';
    return refuse(place, 'is not a Kubernetes object', fix);
  }
  const { apiVersion, kind, metadata } = object;
  const refuseField = (field: string, fix: string): never =>
    refuse({ ...place, line: lineOf(node, field.split('.')), field }, 'is not valid in Kubernetes', fix);
  if (!/^([\w.-]+\/)?\w+$/.test(apiVersion)) refuseField('apiVersion', 'Write it like v1 or apps/v1.');
  if (!/^\w+$/.test(kind)) refuseField('kind', 'Use letters and digits, as in ConfigMap.');
  // Under another spelling a Secret would not be hidden, nor a Namespace kept.
  const spelling = spellingOf(idOf(object));
  if (spelling !== kind) refuseField('kind', `Did you mean ${spelling}?`);
  for (const part of ['name', 'namespace'] as const) {
    if (/^\.\.?$|[/%]/.test(metadata[part] ?? ''))
      refuseField(`metadata.${part}`, 'Choose one without / or %.');
  }
  // An exported object carries these, and they would pin it to the cluster that it came from.
  const { uid, resourceVersion, managedFields, creationTimestamp, generation, selfLink, ...own } = metadata;
  return { ...object, metadata: own };
}

function placed(object: KubeObject, fallback: string | undefined, place: Place): KubeObject {
  const scope = scopeOf(idOf(object));
  if (scope === 'cluster') return inNamespace(object, undefined);
  const namespace = object.metadata.namespace || fallback;
  if (namespace === undefined && scope === 'namespace') {
    refuse(
      place,
      `${nameOf(object)} has no namespace`,
      'Set metadata.namespace, or namespace on the config entry.',
    );
  }
  return inNamespace(object, namespace);
}

export function refuseKustomization(place: Place): never {
  const fix =
    "Call it kustomization.yaml, and name its folder as the config entry's path or in another kustomization.";
  return refuse(place, 'is a kustomization among plain manifests', fix);
}
