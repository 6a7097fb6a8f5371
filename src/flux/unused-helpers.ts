import { FLEET } from '../decide/marks.ts';
import type { KubeObject } from '../fleet/objects.ts';
import { objectsAt, textAt } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import { HELM_RELEASE, SOURCE_KINDS } from './flux-api.ts';
import { FOR_FLUX } from './sources.ts';

const HELPERS = [...SOURCE_KINDS, 'Secret'];

/** The sources, logins and values that no HelmRelease refers to, whoever's that may be. */
export async function unusedHelpers(kube: KubeClient, fleet: string): Promise<KubeObject[]> {
  const labelSelector = `${FLEET}=${fleet},${FOR_FLUX}=true`;
  const [releases, ...found] = await Promise.all([
    kube.list(HELM_RELEASE),
    ...HELPERS.map((type) => kube.list(type, { labelSelector, metadataOnly: type === 'Secret' })),
  ]);
  return unused(releases, found.flat());
}

export function unused(releases: readonly KubeObject[], helpers: readonly KubeObject[]): KubeObject[] {
  const nameOf = ({ metadata }: KubeObject): string => `${metadata.namespace ?? ''}/${metadata.name}`;
  const used = new Set(releases.flatMap(referencesOf));
  for (const source of helpers.filter((helper) => used.has(nameOf(helper))))
    for (const login of referencesOf(source)) used.add(login);
  return helpers.filter((helper) => !used.has(nameOf(helper)));
}

/** What a HelmRelease or a source names, each as `NAMESPACE/NAME`. */
export function referencesOf({ spec, metadata }: KubeObject): string[] {
  const paths = [['chartRef'], ['chart', 'spec', 'sourceRef'], ['secretRef'], ['certSecretRef']];
  const references = [
    ...paths.map((path) => [textAt(spec, ...path, 'namespace'), textAt(spec, ...path, 'name')]),
    ...objectsAt(spec, 'valuesFrom').map((source) => [undefined, textAt(source, 'name')]),
  ];
  return references.flatMap(([namespace = metadata.namespace, name]) =>
    name === undefined ? [] : [`${namespace ?? ''}/${name}`],
  );
}
