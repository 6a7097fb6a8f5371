import { expect, test } from 'vitest';
import { one } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { createWorld, documents } from '../harness/world.ts';
import { compareWithHelm } from './side-by-side.ts';

const chartYaml = (name: string, more: object = {}) =>
  JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0', ...more });
const chartOf = (...templates: (string | object)[]) => ({
  'Chart.yaml': chartYaml('app'),
  ...Object.fromEntries(
    templates.map((one, at) => [`templates/${at}.yaml`, typeof one === 'string' ? one : documents(one)]),
  ),
});
const mapHead = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;

test.each([true, false])(
  'hooks with weights and each delete policy, with serverSide: %s',
  async (serverSide) => {
    const EVERY = ['install', 'upgrade', 'rollback', 'delete'];
    const hook = (object: object, when: string, weight: string, policy?: string) =>
      k.merge(k.hook(object, EVERY.map((event) => `${when}-${event}`).join(', ')), {
        metadata: { annotations: { 'helm.sh/hook-weight': weight, 'helm.sh/hook-delete-policy': policy } },
      });
    const pod = k.object('v1', 'Pod', 'probe', {
      spec: {
        automountServiceAccountToken: false,
        restartPolicy: 'Never',
        containers: [{ name: 'main', image: 'task:1' }],
      },
    });
    const { hooks } = await compareWithHelm({
      serverSide,
      chartAt: (step) =>
        chartOf(
          k.deployment('web', { image: `app:${step}` }),
          hook(k.job('migrate', `task:${step}`), 'pre', '5'),
          hook(k.configMap('b-first'), 'pre', '-1', 'hook-succeeded'),
          hook(
            k.secret('a-tied', { key: `value-${step}` }),
            'pre',
            '5',
            'before-hook-creation,hook-succeeded',
          ),
          hook(k.configMap('stays'), 'pre', 'not a number', 'before-hook-creation,hook-failed'),
          hook(pod, 'post', '-2', 'hook-succeeded'),
          hook(k.configMap('last'), 'post', '10'),
          k.hook(k.configMap('both'), 'pre-upgrade,post-upgrade'),
          k.hook(k.configMap('unknown'), 'no-such-event'),
        ),
    });
    expect(hooks.slice(0, 6)).toEqual([
      ...['ConfigMap/b-first', 'ConfigMap/stays', 'Secret/a-tied', 'Job/migrate'].map(
        (name) => `make ${name}`,
      ),
      ...['delete Secret/a-tied', 'delete ConfigMap/b-first'],
    ]);
  },
);

test('block scalars, Lists with anchors, empty labels and random values', async () => {
  const { objects } = await compareWithHelm({
    chartAt: (step) =>
      chartOf(
        `${mapHead('folded')}data:\n  rule: >\n    up == 0\n      and on (job) x\n    for ${step}m\n`,
        `${mapHead('literal')}data:\n  run.sh: |\n    echo ${step}\n---\n${mapHead('chomped')}data:\n  a: |-\n    x\n  b: |+\n    y\n\n`,
        `${mapHead('unended')}data:\n  last: |\n    no line end`,
        `${mapHead('hooked')}  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}\ndata:\n  last: |\n    no line end`,
        `${mapHead('blank')}  labels:\n    empty:\n  annotations:\n    empty:\ndata: {"no": "0644"}\r\n`,
        `apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: &data {step: "${step}"}}\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: two}, data: *data}\n`,
        '# Only a comment.\n',
        k.secret('random', { password: '{{ randAlpha 12 }}', step: `n${step}` }),
        k.configMap(`only-${step}`),
      ),
  });
  expect(objects.size).toBe(12);
});

test('subcharts, lookup, crds/, kept objects and several namespaces', async () => {
  const { objects } = await compareWithHelm({
    chartAt: (step, ns) => {
      const group = `${ns}.example.com`;
      const keep = { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } };
      const seen =
        '{{ (lookup `v1` `ConfigMap` .Release.Namespace `sub`).data | toJson | replace `"` `` }}'.replace(
          '`"`',
          '(printf `%c` 34)',
        );
      const about =
        '{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Capabilities.KubeVersion }}';
      return {
        ...chartOf(
          k.configMap('facts', {
            seen,
            about,
            served: `{{ .Capabilities.APIVersions.Has \`${group}/v1/Widget\` }}`,
          }),
          k.widget(group, 'w', { step }),
          k.configMap(`kept-${step}`, undefined, keep),
          k.claim('data'),
          k.service('web'),
          k.object('v1', 'Namespace', `${ns}-other`),
          k.configMap('elsewhere', { step: `n${step}` }, { metadata: { namespace: `${ns}-other` } }),
          k.object('rbac.authorization.k8s.io/v1', 'ClusterRole', ns, { metadata: { namespace: ns } }),
        ),
        'Chart.yaml': chartYaml('app', {
          dependencies: ['sub', 'off'].map((name) => ({
            name,
            version: '1.0.0',
            condition: `${name}.enabled`,
          })),
        }),
        'values.yaml': `global: {colour: c${step}}\nsub: {enabled: true}\n"off": {enabled: false}\n`,
        'templates/NOTES.txt': 'Revision {{ .Release.Revision }} is there.',
        'crds/widget.yaml': documents(k.widgetCrd(group)),
        ...Object.fromEntries(
          ['sub', 'off'].flatMap((name) => [
            [`charts/${name}/Chart.yaml`, chartYaml(name)],
            [
              `charts/${name}/templates/map.yaml`,
              documents(k.configMap(name, { colour: '{{ .Values.global.colour }}' })),
            ],
          ]),
        ),
      };
    },
  });
  expect([...objects]).toEqual(
    expect.arrayContaining(['ConfigMap/sub', 'ConfigMap/kept-3', 'Widget/w', 'ConfigMap/elsewhere']),
  );
});

test.each([
  ['an install', []],
  ['an upgrade', [k.configMap('more')]],
  ['a rollback', [k.job('fails', 'crash')]],
])("Helm's own get, test, upgrade, rollback and uninstall go on from %s", async (_, more) => {
  const w = await createWorld();
  const objects = [
    k.deployment('web'),
    k.configMap('map', { n: '{{ .Values.n }}' }),
    k.hook(k.job('check'), 'test'),
  ];
  const app = (...extra: object[]) => ({
    releases: [w.release('app', [...objects, ...extra], { values: { n: 'git' } })],
  });
  const helm = (...args: string[]) => one.helm([...args, '--namespace', w.ns]);
  await w.converge(app());
  await w.apply(app(...more));
  const revision = (await w.revisions('app')).length;

  expect(await helm('get', 'all', 'app')).toMatch(
    new RegExp(`REVISION: ${revision}\\n[^]*: git\\n[^]*name.*check`),
  );
  expect(await helm('test', 'app')).toMatch(/Phase: +Succeeded/);
  await helm('upgrade', 'app', `${w.repo.dir}/charts/raw`, '--reuse-values', '--set=n=hand', '--wait');
  expect((await w.get('ConfigMap', 'map')).data.n).toBe('hand');
  await helm('rollback', 'app', String(revision), '--wait');
  expect([(await w.get('ConfigMap', 'map')).data.n, (await w.sweep()).item('app').state]).toEqual([
    'git',
    'overridden',
  ]);
  await helm('uninstall', 'app', '--wait');
  expect([await one.list('ConfigMap', w.ns), await one.list('Secret', w.ns)]).toEqual([[], []]);
});
