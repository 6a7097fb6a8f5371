import { describe, expect, it } from 'vitest';

import { usualAliases } from '../../src/fleet/object-ref.ts';
import type { KubeObject } from '../../src/fleet/objects.ts';
import {
  filledByControllers,
  pinsOf,
  targetOfAutoscaler,
  WHOLE,
  withPins,
  type PinRules,
} from '../../src/decide/pins.ts';
import { deployment, objectOf, owning } from '../kube/objects.ts';

describe('which fields are pinned', () => {
  const scaling = (name: string) => {
    const spec = { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name } };
    return {
      autoscaled: new Set([targetOfAutoscaler(objectOf('autoscaling/v2 HorizontalPodAutoscaler', { spec }))]),
    };
  };

  it.each<[string, Partial<PinRules>, number | undefined, string, string[]]>([
    ['an autoscaler targets it', scaling('web'), 2, 'autoscaler', ['/spec/replicas']],
    ['an autoscaler targets another', scaling('db'), 2, 'helm', []],
    ['the chart leaves the replicas to the autoscaler', scaling('web'), undefined, 'autoscaler', []],
    [
      'the chart stops stating replicas that Helm still owns',
      scaling('web'),
      undefined,
      'helm',
      ['/spec/replicas'],
    ],
    [
      'a path is ignored',
      { ignore: [{ target: 'deploy/web', paths: ['/spec/paused'] }] },
      2,
      'helm',
      ['/spec/paused'],
    ],
    ['its whole kind is ignored', { ignore: [{ target: 'Deployment' }] }, 2, 'helm', [WHOLE]],
    ['another object is ignored', { ignore: [{ target: 'Service/web' }] }, 2, 'helm', []],
  ])('%s', (_, given, replicas, owner, pins) => {
    const live = deployment({ metadata: { managedFields: [owning(owner, { 'f:replicas': {} })] } });
    const rules = {
      ignore: [],
      autoscaled: new Set<string>(),
      aliasesOf: usualAliases,
      manager: 'helm',
      ...given,
    };
    expect(pinsOf(deployment({ spec: { replicas } }), live, rules)).toEqual(pins);
  });
});

describe('pinning a field', () => {
  const app = (image: string) => ({ name: 'app', image });
  const sidecar = { name: 'proxy', image: 'proxy' };

  it.each<[string, string, object, object, object]>([
    [
      'it differs',
      '/spec/replicas',
      { replicas: 2, paused: true },
      { replicas: 7 },
      { replicas: 7, paused: true },
    ],
    ['it is zero', '/spec/replicas', { replicas: 2 }, { replicas: 0 }, { replicas: 0 }],
    ['someone removed it', '/spec/paused', { paused: true }, {}, {}],
    ['only the cluster has it', '/spec/a/b', {}, { a: { b: 1, c: 2 } }, { a: { b: 1 } }],
    ['neither has it', '/spec/a/b', {}, {}, {}],
    [
      'its key has a slash',
      '/spec/example.com~1tier',
      { 'example.com/tier': 'a' },
      { 'example.com/tier': 'b' },
      { 'example.com/tier': 'b' },
    ],
    [
      'a sidecar has shifted the list',
      '/spec/containers/0/image',
      { containers: [app('v1')] },
      { containers: [sidecar, app('v2')] },
      { containers: [app('v2')] },
    ],
    [
      'its list item is new',
      '/spec/containers/0/image',
      { containers: [app('v1')] },
      { containers: [sidecar] },
      { containers: [app('v1')] },
    ],
  ])('%s', (_, pointer, spec, live, expected) => {
    const object = deployment({ spec: structuredClone(spec) });
    expect(withPins(object, deployment({ spec: live }), [pointer])).toEqual(deployment({ spec: expected }));
    expect(object.spec).toEqual(spec);
  });

  it('a whole object comes without what the server keeps', () => {
    const live = deployment({
      metadata: { uid: 'u', resourceVersion: '9' },
      spec: { replicas: 7 },
      status: {},
    });
    expect(withPins(deployment(), live, [WHOLE])).toEqual(deployment({ spec: { replicas: 7 } }));
  });
});

describe('what a controller fills in', () => {
  const CA = btoa('-----BEGIN CERTIFICATE-----');
  const BUNDLE = ['/webhooks/0/clientConfig/caBundle'];
  const role = (fields: object) =>
    objectOf('rbac.authorization.k8s.io/v1 ClusterRole', { rules: [], ...fields });
  const webhook = (caBundle?: string, annotations = {}) =>
    objectOf('admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration', {
      metadata: { annotations },
      webhooks: [{ clientConfig: { caBundle } }],
    });

  it.each<[string, KubeObject, string[]]>([
    ['an aggregated role', role({ aggregationRule: {} }), ['/rules']],
    ['an ordinary role', role({}), []],
    ['a placeholder for a CA', webhook('Cg=='), BUNDLE],
    ["the chart's own CA", webhook(CA), []],
    [
      'a CA that cert-manager replaces',
      webhook(CA, { 'cert-manager.io/inject-ca-from': 'apps/web' }),
      BUNDLE,
    ],
    ['no CA at all', webhook(), []],
  ])('%s', (_, object, pointers) => {
    expect(filledByControllers(object)).toEqual(pointers);
  });
});
