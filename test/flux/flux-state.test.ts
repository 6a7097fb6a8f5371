import { describe, expect, it } from 'vitest';

import { observe, REQUESTED_AT, suspender, verdictOn } from '../../src/flux/state.ts';
import { unused } from '../../src/flux/unused-helpers.ts';
import type { KubeObject } from '../../src/fleet/objects.ts';
import { objectOf, owning } from '../kube/objects.ts';
import { historyOf } from '../decide/samples.ts';
import { unquoted } from '../../src/redactor.ts';

const helmRelease = (fields: object) => objectOf('helm.toolkit.fluxcd.io/v2 HelmRelease', fields);
const SINCE = '2026-03-02T09:00:00Z';
const suspendedBy = (...managers: string[]) =>
  helmRelease({
    metadata: { managedFields: managers.map((name) => owning(name, { 'f:suspend': {} }, { time: SINCE })) },
    spec: { suspend: true },
  });

describe("Flux's verdict", () => {
  const is = (type: string, status: string, reason = '', observedGeneration = 2) => ({
    type,
    status,
    reason,
    message: `${type}: ${reason}`,
    observedGeneration,
  });
  const ready = is('Ready', 'True', 'UpgradeSucceeded');
  const failed = [is('Ready', 'False', 'UpgradeFailed'), is('Released', 'False', 'UpgradeFailed')];
  const waiting = { type: 'waiting' };

  it.each<[string, object[], object, object]>([
    ['the upgrade succeeded', [ready], {}, { type: 'ready' }],
    [
      'no controller runs',
      [],
      { lastHandledReconcileAt: undefined },
      { ...waiting, reason: expect.stringContaining('check that it runs') },
    ],
    ['it is ready from an earlier request', [ready], { lastHandledReconcileAt: 'earlier' }, waiting],
    ['it is ready from an earlier generation', [is('Ready', 'True', '', 1)], {}, waiting],
    ['its status is from an earlier generation', [ready], { observedGeneration: 1 }, waiting],
    ['it is ready, and at work again', [ready, is('Reconciling', 'True')], {}, waiting],
    [
      'its chart is still being fetched',
      [is('Ready', 'False', 'SourceNotReady')],
      {},
      { ...waiting, reason: 'Ready: SourceNotReady' },
    ],
    [
      'its chart is being fetched after a failure',
      [is('Ready', 'False', 'SourceNotReady'), failed[1]],
      {},
      waiting,
    ],
    ['the upgrade failed', failed, {}, { type: 'failed', reason: 'Ready: UpgradeFailed' }],
    ['the try before this one failed', failed, { lastHandledReconcileAt: 'earlier' }, waiting],
    [
      'it has stalled',
      [is('Ready', 'False', 'InvalidChart'), is('Stalled', 'True')],
      {},
      { type: 'failed', reason: 'Ready: InvalidChart' },
    ],
    ['an earlier generation had stalled', [is('Stalled', 'True', '', 1)], {}, waiting],
  ])('%s', (_, conditions, status, verdict) => {
    const object = helmRelease({
      metadata: { generation: 2, annotations: { [REQUESTED_AT]: 'now' } },
      status: { observedGeneration: 2, lastHandledReconcileAt: 'now', conditions, ...status },
    });
    expect(JSON.parse(unquoted(JSON.stringify(verdictOn(object))))).toMatchObject(verdict);
  });
});

describe('who suspended a HelmRelease', () => {
  it.each<[string, KubeObject | undefined, unknown]>([
    ['there is none', undefined, undefined],
    ['it is resumed', { ...suspendedBy('flux'), spec: { suspend: false } }, undefined],
    ['a pass did', suspendedBy('fermata'), 'fermata'],
    ['a person did', suspendedBy('flux'), { who: 'flux', since: SINCE }],
    ['both did', suspendedBy('fermata', 'kubectl'), { who: 'kubectl', since: SINCE }],
    ['its managed fields were stripped', suspendedBy(), { who: 'someone', since: '' }],
  ])('%s', (_, object, who) => {
    expect(suspender(object)).toEqual(who);
    expect(observe(object, []).suspended).toEqual(who === 'fermata' ? undefined : who);
  });
});

describe('which revisions are ours under Flux', () => {
  const written = (made: number[], managedFields: object[] = [], metadata = {}) =>
    helmRelease({
      metadata: { managedFields: [owning('fermata', { 'f:chart': {} }), ...managedFields], ...metadata },
      spec: { chart: {}, timeout: '5m', suspend: false },
      status: { history: made.map((version) => ({ version })) },
    });

  it.each<[string, KubeObject | undefined, number[], boolean]>([
    ['Flux made both', written([2, 1]), [1, 2], false],
    ['helm was run by hand', written([1]), [1], false],
    ['someone edited the spec', written([2, 1], [owning('kubectl-edit', { 'f:timeout': {} })]), [], false],
    [
      'someone only suspended and resumed it',
      written([2, 1], [owning('flux', { 'f:suspend': {} })]),
      [1, 2],
      false,
    ],
    ['its HelmRelease is being deleted', written([2, 1], [], { deletionTimestamp: SINCE }), [1, 2], true],
    ['its HelmRelease is gone', undefined, [], true],
  ])('%s', (_, object, ours, detached) => {
    const observed = observe(object, historyOf('superseded by hand', 'deployed by hand'));
    expect(observed.history.flatMap(({ number, stamped }) => (stamped ? number : []))).toEqual(ours);
    expect(observed.detached).toBe(detached);
  });
});

describe('which sources and Secrets are unused', () => {
  const secret = (name: string) => objectOf('v1 Secret', { metadata: { name } });
  const spec = { secretRef: { name: 'login' }, certSecretRef: { name: 'ca' } };
  const source = objectOf('source.toolkit.fluxcd.io/v1 OCIRepository', {
    metadata: { name: 'source' },
    spec,
  });
  const helpers = [secret('login'), secret('ca'), source, secret('values')];
  const elsewhere = (ref: object) =>
    helmRelease({ metadata: { namespace: 'other' }, spec: { chartRef: ref } });
  const ALL = ['login', 'ca', 'source', 'values'];

  it.each<[string, KubeObject[], string[]]>([
    ['the last release is gone', [], ALL],
    [
      'a release uses all',
      [helmRelease({ spec: { chartRef: { name: 'source' }, valuesFrom: [{ name: 'values' }] } })],
      [],
    ],
    [
      'a release has new values',
      [
        helmRelease({
          spec: { chart: { spec: { sourceRef: { name: 'source' } } }, valuesFrom: [{ name: 'newer' }] },
        }),
      ],
      ['values'],
    ],
    [
      'a release in another namespace refers to the source',
      [elsewhere({ name: 'source', namespace: 'apps' })],
      ['values'],
    ],
    ['a release in another namespace has a source of that name', [elsewhere({ name: 'source' })], ALL],
  ])('%s', (_, releases, names) => {
    expect(unused(releases, helpers).map(({ metadata }) => metadata.name)).toEqual(names);
  });
});
