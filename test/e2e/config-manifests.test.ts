import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { one, two } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld } from './harness/world.ts';

const AWKWARD = `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: policy}
spec:
  podSelector: {}
  ingress:
    - from: [{podSelector: {matchLabels: {role: web}}}]
      ports: [{port: 0x50}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: limits}
    spec:
      limits: [{type: Container, default: {cpu: 500m}}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: "Mixed:Case"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dashboards}
immutable: no
data:
  dashboard.json: '{"expr": "rate(x[\${__interval}])", "legend": "{{ pod }}"}'
  script.sh: |
    echo "\${HOME:-/root}" $$ \${cluster}
  time: 12:30
  date: 2024-01-01
---
apiVersion: v1
kind: PodTemplate
metadata: {name: numbers}
template:
  spec:
    terminationGracePeriodSeconds: 9007199254740993
    containers: [{name: main, image: app}]
    volumes: [{name: v, configMap: {name: x, defaultMode: 0644}}]
`;

test('config arrives as kubectl apply --server-side would leave it, field for field', async () => {
  const w = await createWorld();
  const group = `${w.ns}.example.com`;
  const size = { type: 'string', default: 'small', enum: ['small', 'large'] };
  const crd = k.widgetCrd(group, {
    schema: { openAPIV3Schema: { properties: { size, port: { 'x-kubernetes-int-or-string': true } } } },
  });
  await w.converge({
    files: {
      'config/all/awkward.yaml': AWKWARD,
      'config/all/nested/crd.json': JSON.stringify(crd, null, '\t'),
      'config/all/README.md': '# Not a manifest',
    },
    config: [{ path: 'config/all', namespace: w.ns }],
  });
  await two.apply(k.object('v1', 'Namespace', w.ns));
  await two.kubectl([
    'apply',
    '--server-side',
    '--recursive',
    '--namespace',
    w.ns,
    '--filename',
    join(w.repo.dir, 'config/all'),
  ]);

  const names = [
    'networkpolicy/policy',
    'limitrange/limits',
    'role/Mixed:Case',
    'configmap/dashboards',
    'podtemplate/numbers',
    `crd/widgets.${group}`,
  ];
  const [ours, theirs] = await Promise.all(
    [one, two].map((cluster) => cluster.kubectl(['get', ...names, '--namespace', w.ns, '--output', 'yaml'])),
  );
  const comparable = (text: string) =>
    text
      .replace(/^ +annotations:\n +fermata\/fleet: .*\n/gm, '')
      .replace(/(uid|resourceVersion|creationTimestamp|lastTransitionTime): .*/g, '');
  expect(comparable(ours)).toBe(comparable(theirs));
  expect(ours).toContain('9007199254740993');
});

test("a Job that ran and was cleared away does not run again for a neighbour's change", async () => {
  const w = await createWorld();
  const state = (value: string, image = 'task:1') => ({
    manifests: { c: [k.job('once', image), k.configMap('c', { value })] },
    config: [w.entry('c')],
  });
  await w.converge(state('a'));
  await one.kubectl(['delete', 'job', 'once', '--namespace', w.ns]);

  await w.converge(state('b'));
  expect(await w.get('Job', 'once')).toBeUndefined();
  await w.converge(state('b', 'task:2'));
  await w.uids('Job/once');
});

test('an entry whose objects the ledger has no room for is blocked before any write', async () => {
  const w = await createWorld();
  const state = (entries: string[]) => ({
    manifests: { old: [k.configMap('old')], new: [k.configMap('new')] },
    config: entries.map((name) => w.entry(name)),
  });
  await w.converge(state(['old']));
  await w.editLedger(({ objects }) => {
    const [like] = Object.values(objects);
    for (let n = 0; n < 7000; n++) objects[`ConfigMap/${w.ns}/${randomBytes(120).toString('hex')}`] = like;
  });

  const result = await w.apply(state(['old', 'new']));
  expect(result.item('new')).toMatchObject({
    state: 'blocked',
    reason: expect.stringContaining('would have 7002 config objects'),
  });
  expect(await w.get('ConfigMap', 'new')).toBeUndefined();
  expect(result.item('old').state).toBe('ready');
});
