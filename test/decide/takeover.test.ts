import { describe, expect, test } from 'vitest';
import { describeOperation } from '../../src/decide/operations.ts';
import { decideTakeover } from '../../src/decide/takeover/decide-takeover.ts';
import { mayApply, sparing, toolMarksOn, unmarking } from '../../src/decide/takeover/tool-marks.ts';
import * as k from '../e2e/harness/objects.ts';

const holder = (object: any, more: object = {}): any => ({
  object,
  isElsewhere: false,
  appliers: [],
  obstacles: [],
  ...more,
});
const profile = (name: string, spec: object = {}) =>
  k.object('config.projectsveltos.io/v1beta1', 'ClusterProfile', name, { spec });
const summary = (name: string, spec: object = {}, more: object = {}) =>
  k.merge(
    k.object('config.projectsveltos.io/v1beta1', 'ClusterSummary', name, {
      metadata: {
        namespace: 'fleet',
        ownerReferences: [{ apiVersion: 'config.projectsveltos.io/v1beta1', kind: 'ClusterProfile', name }],
      },
      spec: { clusterName: 'eu', clusterProfileSpec: spec },
    }),
    more,
  );
const stopsOf = (...holders: any[]) => decideTakeover(holders, new Set());

describe('a Sveltos profile', () => {
  const chart = { releaseNamespace: 'apps', releaseName: 'old' };
  test.each([
    [
      'is being withdrawn',
      {},
      summary('a', {}, { metadata: { deletionTimestamp: 'now' } }),
      [],
      'is withdrawing it',
    ],
    [
      'has a release that it no longer lists',
      {},
      summary('a', {}, { status: { helmReleaseSummaries: [chart] } }),
      [],
      'no longer lists apps/old',
    ],
    ['takes its clusters from a set', { setRefs: ['x'] }, summary('a'), [], 'setRefs'],
    [
      'is needed by one that stays',
      {},
      summary('a'),
      [summary('b', { dependsOn: ['a'] })],
      'on the cluster for b',
    ],
    [
      'has won a conflict',
      {},
      summary('a'),
      [
        summary(
          'b',
          {},
          {
            status: {
              featureSummaries: [{ featureID: 'Resources', failureMessage: 'A conflict was detected' }],
            },
          },
        ),
      ],
      'b has a conflict',
    ],
  ])('that %s is not stopped', (_, spec, own, others, reason) => {
    const [[stop]] = stopsOf(holder(profile('a', spec), { sveltos: { summary: own, others } }));
    expect([stop.blocks, stop.operations]).toEqual([[expect.stringContaining(reason)], []]);
  });

  test('leaves after the profiles that depend on it', () => {
    const [a, b] = [summary('a'), summary('b', { dependsOn: ['a'] })];
    const rounds = stopsOf(
      holder(profile('a'), { sveltos: { summary: a, others: [b] } }),
      holder(profile('b'), { sveltos: { summary: b, others: [a] } }),
    );
    expect(rounds.map((round) => round.map((stop) => stop.holder.object.metadata.name))).toEqual([
      ['b'],
      ['a'],
    ]);
  });

  test('with an empty selector, which matches nothing, only loses the reference', () => {
    const live = profile('a', {
      clusterSelector: {},
      clusterRefs: [
        { name: 'eu', namespace: 'fleet' },
        { name: 'eu', namespace: 'other' },
      ],
    });
    const [[{ operations }]] = stopsOf(holder(live, { sveltos: { summary: summary('a'), others: [] } }));
    const edit: any = operations.find((one) => describeOperation(one)[0].includes('no longer match'));
    expect(edit.change(live)).toEqual({ spec: { clusterRefs: [{ name: 'eu', namespace: 'other' }] } });
  });
});

describe('marks', () => {
  const marked = (metadata: object) =>
    k.configMap('a', undefined, { metadata: { namespace: 'apps', ...metadata } });
  const tracked = marked({ annotations: { 'argocd.argoproj.io/tracking-id': 'web:/ConfigMap:apps/a' } });
  const labelled = marked({ labels: { 'app.kubernetes.io/instance': 'web' } });
  const byFlux = marked({
    labels: { 'kustomize.toolkit.fluxcd.io/name': 'web', 'kustomize.toolkit.fluxcd.io/namespace': 'tools' },
  });
  const applier = (spec: object, status = {}) =>
    k.object('x/v1', 'Applier', 'web', { metadata: { namespace: 'tools' }, spec, status });
  const [local, far] = [{ destination: { name: 'in-cluster' } }, { destination: { name: 'eu' } }];
  const listing = { resources: [{ kind: 'ConfigMap', namespace: 'apps', name: 'a' }] };

  test.each([
    ["another cluster's own Kustomization", byFlux, applier({}), false, false],
    ['one there with a kubeconfig', byFlux, applier({ kubeConfig: {} }), false, true],
    ["an Application for the hub's own cluster", tracked, applier(local), false, false],
    ['an Application for another', tracked, applier(far), false, true],
    ["an Application that only shares a chart's label", labelled, applier(local), true, false],
    ['one that lists the object', labelled, applier(local, listing), true, true],
    ['one that lists its namesake on another cluster', labelled, applier(far, listing), true, false],
  ])('may be those of %s', (_, live, object, isSameCluster, expected) => {
    expect(mayApply(object, toolMarksOn(live)[0], live, isSameCluster)).toBe(expected);
  });

  test("go, but not a chart's label; what git does not list is spared", () => {
    expect([unmarking(tracked), unmarking(labelled), sparing(labelled)]).toEqual([
      { metadata: { annotations: { 'argocd.argoproj.io/tracking-id': null } } },
      undefined,
      undefined,
    ]);
    expect([sparing(byFlux), sparing(tracked)]).toEqual([
      { metadata: { annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } } },
      { metadata: { annotations: { 'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false' } } },
    ]);
  });
});
