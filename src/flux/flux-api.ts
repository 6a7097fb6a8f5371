import { FermataError } from '../errors.ts';
import { CRD } from '../fleet/kinds.ts';
import { objectsAt, valueAt } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';

export const HELM_API = 'helm.toolkit.fluxcd.io/v2';
export const SOURCE_API = 'source.toolkit.fluxcd.io/v1';
export { HELM_RELEASE } from '../decide/takeover/tool-marks.ts';
export const SOURCE_KINDS = ['HelmRepository', 'OCIRepository', 'GitRepository'].map(
  (kind) => `${kind}.source.toolkit.fluxcd.io`,
);

/** Whether the cluster's HelmRelease has a field, such as `upgrade.serverSideApply`. */
export type Supports = (field: string) => boolean;

/** Refuses a cluster whose Flux is absent or too old. It only reads. */
export async function requireFlux(kube: KubeClient): Promise<Supports> {
  const refuse = (lack: string): never => {
    throw new FermataError('missing-tool', `the cluster has engine: flux, but ${lack}`, {
      hint: "Install Flux 2.6 or later, with its helm-controller and source-controller, or set the Cluster's engine to helm.",
    });
  };
  const catalog = await kube.discovery.catalog();
  const kinds = [
    [HELM_API, 'HelmRelease'],
    ...['HelmRepository', 'OCIRepository', 'GitRepository'].map((kind) => [SOURCE_API, kind]),
  ];
  for (const [apiVersion = '', kind = ''] of kinds) {
    const type = { group: apiVersion.split('/')[0] ?? '', kind };
    const served = catalog.find(type)?.apiVersion;
    if (!catalog.find(type, apiVersion))
      refuse(served ? `it serves ${kind} in ${served}, not in ${apiVersion}` : `it has no ${kind} kind`);
  }

  const crd = await kube.get(`${CRD}//helmreleases.helm.toolkit.fluxcd.io`);
  const schema = valueAt(
    objectsAt(crd, 'spec', 'versions').find(({ name }) => name === 'v2'),
    'schema',
    'openAPIV3Schema',
  );
  const supports: Supports = (field) =>
    valueAt(schema, ...['spec', ...field.split('.')].flatMap((step) => ['properties', step])) !== undefined;
  if (!supports('upgrade.disableTakeOwnership'))
    refuse('its HelmRelease cannot be told to leave the objects of others alone');
  return supports;
}
