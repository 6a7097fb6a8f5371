import { documents } from '../harness/documents.ts';
import * as k from '../harness/objects.ts';
import { CHART } from './arrival.ts';

export const KUSTOMIZATION = 'Kustomization.kustomize.toolkit.fluxcd.io';
export const HELM_RELEASE = 'HelmRelease.helm.toolkit.fluxcd.io';

/** Flux's objects are in `NS-flux`, where it keeps the records too. `root` applies itself and `apps`. */
export function fluxRepository(ns: string, url: string) {
  const metadata = { namespace: `${ns}-flux` };
  const sourceRef = { kind: 'GitRepository', name: 'flux-system' };
  const kustomization = (name: string, path: string, more?: object) =>
    k.object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', name, {
      metadata,
      spec: { interval: '2s', prune: true, path, sourceRef, ...more },
    });
  const objects = {
    source: k.object('source.toolkit.fluxcd.io/v1', 'GitRepository', 'flux-system', {
      metadata,
      spec: { interval: '2s', url, ref: { branch: 'main' } },
    }),
    root: kustomization('root', './clusters/home'),
    apps: kustomization('apps', './apps', { postBuild: { substitute: { WHO: 'flux' } } }),
    release: k.object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'web', {
      metadata,
      spec: {
        interval: '2s',
        targetNamespace: ns,
        chart: { spec: { chart: './charts/app', sourceRef } },
        values: { greeting: 'from ${WHO}' },
      },
    }),
    settings: k.configMap('settings', { key: 'value' }, { metadata: { namespace: ns } }),
  };
  const files = {
    ...CHART,
    'clusters/home/flux.yaml': documents(objects.source, objects.root, objects.apps),
    'apps/web.yaml': documents(k.object('v1', 'Namespace', ns), objects.release, objects.settings),
  };
  return { ...objects, files, releaseName: `${ns}-web` };
}
