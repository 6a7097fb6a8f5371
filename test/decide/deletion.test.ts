import { describe, expect, it } from 'vitest';

import { judgeDeletion } from '../../src/decide/deletion.ts';
import { ownerOf } from '../../src/decide/ownership.ts';
import { deployment, objectOf } from '../kube/objects.ts';
import { config, converged, release, subjectWith } from './samples.ts';

const annotated = (annotations: object, more?: object) =>
  deployment({ metadata: { uid: 'u', annotations, ...more } });

describe('may this object go', () => {
  const claim = { object: objectOf('v1 PersistentVolumeClaim') };
  const keep = { object: annotated({ 'helm.sh/resource-policy': 'keep' }) };
  const adopted = { object: annotated({ 'fermata/adopted': 'true', 'helm.sh/resource-policy': 'keep' }) };
  const set = (selector: string, whenDeleted = 'Delete') =>
    objectOf('apps/v1 StatefulSet', {
      spec: { selector, persistentVolumeClaimRetentionPolicy: { whenDeleted } },
    });
  const [everything, taker] = [{ allowDelete: ['deploy', 'pvc', 'ns'] }, { id: 'apps/next', certain: false }];
  const owner = { owns: ['PersistentVolumeClaim/apps/data'] };
  const [goes, kept] = [
    (leaves = 'nothing') => ({ type: 'delete', deletion: { leaves } }),
    (...lacks: string[]) => ({ type: 'kept', lacks }),
  ];

  it.each<[string, string, object, object, object]>([
    ['an ordinary object of ours', 'dropped', {}, {}, goes()],
    ['a claim', 'dropped', claim, {}, kept('allowDelete')],
    ['a claim that allowDelete names', 'dropped', claim, everything, { ...goes(), wasKept: true }],
    ['what the chart keeps', 'dropped', keep, {}, kept('allowDelete')],
    ['what only its manifest says is kept', 'dropped', { annotatedKeep: true }, {}, kept('allowDelete')],
    ['what only the ledger says is adopted', 'dropped', { adopted: true }, {}, kept('allowDelete')],
    [
      "another's, whatever is allowed",
      'dropped',
      { owner: { type: 'other', name: 'x' } },
      everything,
      { type: 'foreign' },
    ],
    [
      'one made by hand in its place',
      'dropped',
      { owner: { type: 'self', marked: false } },
      {},
      { type: 'unowned' },
    ],
    [
      'one with no owner, though adopt names it',
      'dropped',
      { owner: { type: 'nobody' } },
      { adopt: ['deploy/web'] },
      { type: 'unowned' },
    ],
    ['one that another release may want', 'dropped', { taker }, everything, { type: 'wanted', taker }],
    [
      'a namespace in use',
      'dropped',
      { object: objectOf('v1 Namespace'), usedBy: 'x' },
      everything,
      { type: 'used' },
    ],
    ['a set that would take its claims', 'dropped', { object: set('a') }, {}, goes('claims')],
    [
      'a set that still owns one',
      'dropped',
      { object: set('a', 'Retain'), ownsClaims: true },
      {},
      goes('claims'),
    ],
    ['the owner of a claim', 'dropped', owner, { allowDelete: ['deploy'] }, { ...kept(), owned: owner.owns }],
    [
      'the owner of a claim that may go',
      'dropped',
      owner,
      { allowDelete: ['pvc/data'] },
      { ...goes(), wasKept: true },
    ],
    ['the owner of a claim', 'recreate', owner, { recreate: ['deploy'] }, { ...kept(), owned: owner.owns }],
    ['the owner of a claim', 'hook', owner, {}, { ...kept(), owned: owner.owns }],
    [
      'what was let go',
      'dropped',
      { object: annotated({ 'fermata/let-go': 'acme' }) },
      everything,
      { type: 'let-go' },
    ],
    ['a set whose claims may go', 'dropped', { object: set('a') }, everything, goes()],
    ['what recreate does not name', 'recreate', {}, {}, kept('recreate')],
    ['a claim that only recreate names', 'recreate', claim, { recreate: ['pvc/web'] }, kept('allowDelete')],
    [
      'what the chart keeps, under recreate',
      'recreate',
      keep,
      { recreate: ['deploy/web'] },
      kept('allowDelete'),
    ],
    [
      'an adopted object, whose kind recreate names',
      'recreate',
      adopted,
      { recreate: ['deploy'] },
      kept('allowDelete'),
    ],
    ['an adopted object that recreate names', 'recreate', adopted, { recreate: ['deploy/web'] }, goes()],
    ['a set whose selector stays', 'recreate', { object: set('new') }, { recreate: ['sts'] }, goes('pods')],
    [
      'a set with a new selector, whatever is allowed',
      'recreate',
      { object: set('a') },
      { recreate: ['sts'], ...everything },
      goes('claims'),
    ],
    ['a kept object in the way of a hook', 'hook', keep, {}, kept('allowDelete')],
    [
      'what a hook left, marked keep',
      'hook',
      { object: annotated({ 'helm.sh/resource-policy': 'keep', 'helm.sh/hook': 'x' }) },
      {},
      goes(),
    ],
  ])('%s (%s)', (_, type, facts, policy, ruling) => {
    const candidate: any = { object: deployment(), owner: { type: 'self', marked: true }, ...facts };
    expect(
      judgeDeletion(candidate, { type, replacement: set('new') } as any, subjectWith(policy)),
    ).toMatchObject(ruling);
  });
});

describe('whose is this object', () => {
  const KEY = 'Deployment.apps/apps/web';
  const of = (name: string) => ({
    'meta.helm.sh/release-name': name,
    'meta.helm.sh/release-namespace': 'apps',
  });
  const [marked, unmarked, nobody] = [
    { type: 'self', marked: true },
    { type: 'self', marked: false },
    { type: 'nobody' },
  ];
  const other = (name: string, id?: string) => ({ type: 'other', name: expect.stringContaining(name), id });
  const ours = { [KEY]: { entry: 'config:c', uid: 'u' } };

  it.each<[string, any, object]>([
    ['it has no marks', {}, nobody],
    ['it has none, and the asker had it', { hadIt: true }, unmarked],
    ['it is marked for the asker', { marks: of('web') }, marked],
    ['and config is taking it', { marks: of('web'), objects: ours }, other('config:c', 'config:c')],
    [
      'a release of this fleet lists it',
      { marks: of('db'), listed: true, hadIt: true },
      other('apps/db', 'apps/db'),
    ],
    [
      'a release made by hand lists it',
      { marks: of('manual'), listed: true },
      other('the Helm release apps/manual'),
    ],
    ['its release no longer lists it', { marks: of('db') }, nobody],
    ["it is in the asker's inventory", { asker: 'config:c', objects: ours }, marked],
    [
      'one made by hand has taken its place there',
      { asker: 'config:c', objects: { [KEY]: { entry: 'config:c', uid: 'old' } } },
      unmarked,
    ],
    [
      'the inventory only meant to make it',
      { asker: 'config:c', objects: { [KEY]: { entry: 'config:c' } } },
      nobody,
    ],
    [
      'it is marked for a fleet whose ledger is damaged',
      { marks: { 'fermata/fleet': 'damaged' } },
      other('fleet damaged'),
    ],
    ['it is marked for a fleet that is gone', { marks: { 'fermata/fleet': 'gone' } }, nobody],
    [
      'a controller has it',
      { more: { ownerReferences: [{ controller: true, kind: 'Db', name: 'x' }] } },
      other('Db/x'),
    ],
    ['Flux has it', { toolOwner: 'the Flux Kustomization' }, { ...other('Flux'), isTool: true }],
  ])(
    '%s',
    (
      _,
      { marks = {}, more, listed = false, toolOwner, objects = {}, asker = 'apps/web', hadIt = false },
      owner,
    ) => {
      const ledger = { ...converged([release('apps/web'), release('apps/db'), config('c')]), objects };
      const sighting = { live: annotated(marks, more), isListedByRelease: listed, toolOwner };
      expect(
        ownerOf(sighting, { ledger, otherFleets: new Map([['damaged', undefined]]) }, { id: asker, hadIt }),
      ).toEqual(owner);
    },
  );
});
