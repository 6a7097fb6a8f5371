import { expect, it } from 'vitest';

import { usualAliases } from '../../src/fleet/object-ref.ts';
import { findingsFor } from '../../src/decide/findings.ts';
import type { Subject, WantedObject } from '../../src/decide/observations.ts';
import { deployment, objectOf } from '../kube/objects.ts';

const unowned = { owner: { type: 'nobody' } } as const;
const immutable = { comparison: { type: 'immutable', fields: ['spec.selector'] } } as const;
const volume = { ...immutable, object: objectOf('v1 PersistentVolumeClaim') };
const namespace = (name: string) => ({
  ...unowned,
  object: objectOf('v1 Namespace', { metadata: { name, namespace: undefined } }),
});
const everything = { adopt: ['deploy/web'], recreate: ['Deployment'] };

const found = (type: string, text: string) => ({ type, text: expect.stringContaining(text) });
const adopts = { type: 'adopt', text: 'adopts Deployment/apps/web' };
const recreates = expect.objectContaining(found('recreate', 'apps/web (spec.selector)'));

it.each<[string, Partial<WantedObject>, Partial<Subject['policy']>, object[]]>([
  ['it is ours and unchanged', {}, everything, []],
  ['it has no owner', unowned, {}, [found('block', 'add adopt: [Deployment/apps/web]')]],
  ['it has no owner, and adopt names it by its short name', unowned, everything, [adopts]],
  [
    'adopt names its twin in another namespace',
    unowned,
    { adopt: ['Deployment/other/web'] },
    [found('block', 'has no owner')],
  ],
  [
    'it has no owner, and the dry run is skipped',
    { ...unowned, comparison: undefined },
    {},
    [found('block', 'has no owner')],
  ],
  ["it is a release's own namespace", namespace('apps'), {}, [{ type: 'mark' }]],
  [
    'it is some other namespace',
    namespace('kube-system'),
    {},
    [found('block', 'adopt: [Namespace/kube-system]')],
  ],
  [
    "it is another's, whatever adopt and recreate say",
    { ...immutable, owner: { type: 'other', name: 'fleet other' } },
    everything,
    [found('block', 'belongs to fleet other')],
  ],
  [
    'another release gives it up',
    { owner: { type: 'given', from: 'apps/old', isListed: true } },
    {},
    [found('move', 'from apps/old')],
  ],
  ['an immutable field changes', immutable, {}, [found('block', 'add recreate: [Deployment/web]')]],
  ['an immutable field changes under recreate', immutable, everything, [recreates]],
  [
    'it needs adopting and recreating, and has neither',
    { ...unowned, ...immutable },
    {},
    [found('block', 'adopt'), found('block', 'recreate')],
  ],
  [
    'it needs adopting and recreating, and has both',
    { ...unowned, ...immutable },
    everything,
    [adopts, recreates],
  ],
  [
    'a volume is only in recreate',
    volume,
    { recreate: ['pvc'] },
    [found('block', 'lose what it holds, add allowDelete')],
  ],
  ['a volume is in allowDelete too', volume, { recreate: ['pvc'], allowDelete: ['pvc/web'] }, [recreates]],
  [
    'it is invalid, whatever recreate says',
    { comparison: { type: 'invalid', detail: 'no image', contended: false } },
    everything,
    [found('block', 'is invalid: no image')],
  ],
  [
    'a quota refuses the dry run',
    { comparison: { type: 'unchecked', detail: 'exceeded quota' } },
    {},
    [found('unchecked', 'exceeded quota')],
  ],
  [
    'its kind is not served',
    { comparison: { type: 'unserved' } },
    {},
    [found('block', 'does not serve Deployment in apps/v1')],
  ],
])('%s', (_, examined, policy, findings) => {
  const rules = {
    policy: { adopt: [], recreate: [], allowDelete: [], ...policy },
    aliasesOf: usualAliases,
    ownNamespaces: new Set(['apps']),
  };
  const usual = { object: deployment(), owner: { type: 'self', marked: true }, comparison: { type: 'same' } };
  const wanted: any = { ...usual, ...examined };
  const toReplace = { object: wanted.object, owner: usual.owner, adopted: false };
  expect(findingsFor({ ...wanted, toReplace }, rules as any)).toEqual(findings);
});
