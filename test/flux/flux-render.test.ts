import { describe, expect, it } from 'vitest';

import { asFluxRenders } from '../../src/flux/as-flux-renders.ts';
import { kustomizePatches, type Translation } from '../../src/flux/kustomize-patches.ts';
import { usualAliases } from '../../src/fleet/object-ref.ts';
import { withMetadata, type KubeObject } from '../../src/fleet/objects.ts';
import { Redactor } from '../../src/redactor.ts';
import { deployment, objectOf } from '../kube/objects.ts';

describe('saying it in Kustomize patches', () => {
  const patch = [{ op: 'add', path: '/spec/paused', value: true } as const];
  const patching = (target: string) => ({ patches: [{ target, patch }] });
  const amending = (before: KubeObject, after: KubeObject) => ({ amendments: [{ before, after }] });
  const withSpec = (spec: object) => deployment({ spec });
  const secret = (key: string) => objectOf('v1 Secret', { data: { key } });

  const KEEP = { 'helm.sh/resource-policy': 'keep' };
  const KIND = { group: 'apps', kind: 'Deployment' };
  const WEB = { ...KIND, name: 'web' };
  const keep = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web', annotations: KEEP } };
  const scale = [{ op: 'replace', path: '/spec/replicas', value: 7 }];

  it.each<[string, Partial<Translation>, [object, unknown][]]>([
    ['nothing is changed', {}, []],
    ['the target has no namespace in the chart', patching('deploy/apps/web'), [[WEB, patch]]],
    [
      'the target has a namespace, and a dot in its name',
      patching('Deployment/api.v2'),
      [[{ ...KIND, name: 'api\\.v2', namespace: 'other' }, patch]],
    ],
    ['the target is a whole kind', patching('Deployment'), [[KIND, patch]]],
    [
      'an object is to be kept',
      amending(deployment(), withMetadata(deployment(), 'annotations', KEEP)),
      [[WEB, keep]],
    ],
    ['replicas are pinned', amending(withSpec({ replicas: 2 }), withSpec({ replicas: 7 })), [[WEB, scale]]],
    [
      'both at once',
      amending(withSpec({ replicas: 2 }), withMetadata(withSpec({ replicas: 7 }), 'annotations', KEEP)),
      [
        [WEB, keep],
        [WEB, scale],
      ],
    ],
    [
      'one pinned value holds a secret',
      amending(withSpec({ replicas: 2, url: '' }), withSpec({ replicas: 7, url: 'db:hunter2' })),
      [[WEB, scale]],
    ],
    ["a Secret's value is pinned", amending(secret('YQ=='), secret('Yg==')), []],
  ])('%s', (_, given, expected) => {
    const redactor = new Redactor();
    redactor.learn('hunter2');
    const rendered = [
      deployment({ metadata: { namespace: undefined } }),
      deployment({ metadata: { name: 'api.v2', namespace: 'other' } }),
    ];
    const usual = {
      patches: [],
      amendments: [],
      rendered,
      namespace: 'apps',
      aliasesOf: usualAliases,
      redactor,
    };
    const patches = kustomizePatches({ ...usual, ...given });
    expect(patches.map((one) => [one.target, JSON.parse(one.patch as string)])).toEqual(expected);
  });
});

describe("a chart's label as Flux renders it", () => {
  const labelled = (label: string, more = {}) => {
    const labels = { 'helm.sh/chart': label };
    return deployment({
      metadata: { labels: { ...labels, ...more } },
      spec: { templates: [{ metadata: { labels } }] },
    });
  };
  const ORIGIN = { 'helm.toolkit.fluxcd.io/name': 'shop', 'helm.toolkit.fluxcd.io/namespace': 'apps' };

  it.each([
    ['it is a first install', [], 'web-1.0.0'],
    ['the same version runs, with its digest', ['web-1.0.0_0123456789ab'], 'web-1.0.0_0123456789ab'],
    ['another version runs', ['web-0.9.0_0123456789ab'], 'web-1.0.0'],
    ['a build of that version runs', ['web-1.0.0_build7'], 'web-1.0.0'],
  ])('%s', (_, running, label) => {
    const previous = running.map((one) => labelled(one));
    expect(asFluxRenders('apps/shop', [labelled('web-1.0.0')], previous)).toEqual([labelled(label, ORIGIN)]);
  });
});
