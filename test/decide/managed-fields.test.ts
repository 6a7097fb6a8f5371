import { describe, expect, it } from 'vitest';

import { handOverFields, managersOf, unshareFields } from '../../src/decide/managed-fields.ts';
import type { Step } from '../../src/plan/field-diff.ts';
import { deployment, owning } from '../kube/objects.ts';

const managed = (managedFields: object[]) => deployment({ metadata: { managedFields } });
const APPLY = { operation: 'Apply' };
const [REPLICAS, PAUSED] = [{ 'f:replicas': {} }, { 'f:paused': {} }];

describe('who manages a field', () => {
  const image = (name: string) => ({
    'f:containers': { [`k:{"name":"${name}"}`]: { '.': {}, 'f:image': {} } },
  });
  const live = managed([
    owning('helm', { 'f:selector': {}, ...image('app') }, APPLY),
    owning('helm', image('app')),
    owning('injector', image('proxy')),
    owning('autoscaler', REPLICAS, { subresource: 'scale' }),
    owning('controller', PAUSED, { subresource: 'status' }),
  ]);

  it.each<[string, Step[], string[]]>([
    ['it was set through the scale subresource', ['replicas'], ['autoscaler']],
    ['it lies inside an atomic value', ['selector', 'matchLabels', 'app'], ['helm']],
    ['it is in a named list item', ['containers', { name: 'proxy' }, 'image'], ['injector']],
    ['several share a list', ['containers'], ['helm', 'injector']],
    ['nobody set it', ['containers', { name: 'app' }, 'command'], []],
    ['only a write of the status lists it', ['paused'], []],
  ])('%s', (_, path, managers) => {
    expect(managersOf(live, ['spec', ...path])).toEqual(managers);
  });
});

describe("handing Flux's fields to Helm", () => {
  const stranger = owning('kubectl', PAUSED);
  const scale = owning('helm-controller', REPLICAS, { subresource: 'scale' });

  it.each<[string, object[], object[] | undefined]>([
    ['Helm has applied them already', [owning('helm', REPLICAS, APPLY), stranger], undefined],
    ['only a stranger has any', [stranger], undefined],
    [
      'Helm 3 wrote them with an update',
      [owning('helm', REPLICAS), stranger],
      [stranger, owning('helm', REPLICAS, APPLY)],
    ],
    [
      'each engine has some',
      [owning('helm-controller', PAUSED, APPLY), owning('helm', REPLICAS, APPLY)],
      [owning('helm', { ...PAUSED, ...REPLICAS }, APPLY)],
    ],
    [
      'some were written through a subresource',
      [scale, owning('helm-controller', PAUSED)],
      [scale, owning('helm', PAUSED, APPLY)],
    ],
  ])('%s', (_, entries, expected) => {
    expect(handOverFields(managed(entries), ['helm-controller'], 'helm')).toEqual(expected);
  });
});

describe('a field that kubectl shares with Helm', () => {
  const helm = owning('helm', REPLICAS, APPLY);

  it.each<[string, object, object[] | undefined]>([
    ["becomes Helm's alone", owning('kubectl-edit', REPLICAS), [helm]],
    [
      'leaves kubectl its other fields',
      owning('kubectl', { ...REPLICAS, ...PAUSED }, APPLY),
      [helm, owning('kubectl', PAUSED, APPLY)],
    ],
    ['needs no write if there is none', owning('kubectl-patch', PAUSED), undefined],
    ['stays shared with any other manager', owning('operator', REPLICAS), undefined],
    ['stays shared through a subresource', owning('kubectl', REPLICAS, { subresource: 'scale' }), undefined],
  ])('%s', (_, other, expected) => {
    expect(unshareFields(managed([helm, other]), 'helm')).toEqual(expected);
  });
});
