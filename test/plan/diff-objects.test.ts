import { expect, test } from 'vitest';
import { diffObjects } from '../../src/plan/diff-objects.ts';
import { diffLines } from '../../src/plan/line-diff.ts';

const NO_POLICY = { recreate: [], allowDelete: [], adopt: [] };
const API: Record<string, string> = {
  Deployment: 'apps/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
};
const object = (kind: string, fields: object = {}, metadata: object = {}): any => ({
  apiVersion: API[kind] ?? 'v1',
  kind,
  ...fields,
  metadata: { name: 'web', namespace: 'apps', ...metadata },
});
const diff = (before: any, after: any, policy: object = {}) =>
  diffObjects({ before: [before], after: after ? [after] : [] }, { ...NO_POLICY, ...policy });

test('list items are matched by name', () => {
  const having = (...containers: object[]) => object('Pod', { spec: { containers } });
  const { objects } = diff(
    having({ name: 'app', image: 'v1' }),
    having({ name: 'proxy' }, { name: 'app', image: 'v2' }),
  );
  expect(objects[0].fields).toEqual([
    { path: 'spec.containers[proxy]', after: '{"name":"proxy"}' },
    { path: 'spec.containers[app].image', before: 'v1', after: 'v2' },
  ]);
});

test('a Secret shows which keys change, and no value', () => {
  const { objects } = diff(
    object('Secret', { data: { a: 'b2xk', b: 'c2FtZQ==' } }),
    object('Secret', { data: { a: 'bmV3', b: 'c2FtZQ==', c: 'bW9yZQ==' } }),
  );
  expect(objects[0].fields).toEqual([
    { path: 'data.a', before: '(hidden)', after: '(hidden)' },
    { path: 'data.c', after: '(hidden)' },
  ]);
});

test('chart labels and CRD schemas are only counted', () => {
  const crd = (version: string) =>
    object(
      'CustomResourceDefinition',
      {
        spec: {
          versions: [{ name: 'v1', schema: { openAPIV3Schema: { title: version, description: version } } }],
        },
      },
      { labels: { 'helm.sh/chart': version } },
    );
  expect(diff(crd('a'), crd('b'))).toMatchObject({
    objects: [{ fields: [], note: 'its schema changes in 2 places' }],
    notes: ['chart and version labels change on 1 object'],
  });
});

test('what differs between two renders of one input is generated, and predicts no immutable change', () => {
  const [before, after, afterAgain] = ['a', 'b', 'c'].map((id) => [
    object('Deployment', { spec: { selector: { id } } }),
  ]);
  expect(diffObjects({ before, after, afterAgain }, NO_POLICY)).toMatchObject({
    objects: [{ fields: [{ path: 'spec.selector.id', generated: true }] }],
    warnings: [],
  });
});

test.each([
  ['not in recreate', 'Deployment', { selector: { app: 'a' } }, { selector: { app: 'b' } }, [], ['stop']],
  [
    'in recreate',
    'Deployment',
    { selector: { app: 'a' } },
    { selector: { app: 'b' } },
    ['Deployment'],
    ['danger'],
  ],
  [
    'of a kept kind, without allowDelete',
    'PersistentVolumeClaim',
    { storageClassName: 'a' },
    { storageClassName: 'b' },
    ['pvc'],
    ['stop'],
  ],
  ['that only states a default', 'PersistentVolumeClaim', {}, { volumeMode: 'Filesystem' }, [], []],
  ['that makes a Service headless', 'Service', {}, { clusterIP: 'None' }, [], ['stop']],
])('an immutable field %s', (_, kind, before, after, recreate, levels) => {
  const { warnings } = diff(object(kind, { spec: before }), object(kind, { spec: after }), { recreate });
  expect(warnings.map(({ level }) => level)).toEqual(levels);
});

test.each([
  ['an ordinary object', 'ConfigMap', {}, 'removed', []],
  ['a volume', 'PersistentVolumeClaim', {}, 'kept', []],
  ['an object that may never have been adopted', 'ConfigMap', { adopt: ['ConfigMap/web'] }, 'removed', []],
  ['a volume in allowDelete', 'PersistentVolumeClaim', { allowDelete: ['pvc/web'] }, 'removed', ['danger']],
])('%s that leaves the render', (_, kind, policy, change, levels) => {
  const { objects, warnings } = diff(object(kind), undefined, policy);
  expect([objects[0].change, warnings.map(({ level }) => level)]).toEqual([change, levels]);
});

test.each([
  ['one line', 'a', 'b', { before: 'a', after: 'b' }],
  ['an edited line', 'a\nb\nc\n', 'a\nB\nc\n', { before: 'b\n', after: 'B\n' }],
  ['an added line', 'a\n', 'a\nb\n', { after: 'b\n' }],
])('a text shows only the lines that differ: %s', (_, before, after, expected) => {
  expect(diffLines(before, after)).toEqual(expected);
});
