import { expect, test } from 'vitest';
import * as k from '../e2e/harness/objects.ts';
import { CHART, documents, importing } from './harness.ts';

const repoURL = 'https://git.example.com/acme/old.git';
const remote = (chart: string, more: object = {}) => ({
  repoURL: 'https://charts.example.com',
  chart,
  targetRevision: '1.0.0',
  ...more,
});
const app = (name: string, spec: object, more: object = {}) =>
  k.merge(
    k.object('argoproj.io/v1alpha1', 'Application', name, {
      spec: { destination: { server: 'https://kubernetes.default.svc', namespace: 'apps' }, ...spec },
    }),
    more,
  );
const set = (name: string, generators: object[], template: any, more: object = {}) =>
  k.object('argoproj.io/v1alpha1', 'ApplicationSet', name, {
    spec: { generators, template: { metadata: template.metadata, spec: template.spec }, ...more },
  });
const cluster = (name: string, env: string) =>
  k.secret(
    name,
    { name, server: `https://${name}.example.com`, config: 'a-login' },
    { metadata: { labels: { 'argocd.argoproj.io/secret-type': 'cluster', env } } },
  );

test('several sources, with values in the order of Argo CD', async () => {
  const helm = {
    releaseName: 'shop',
    valueFiles: ['$values/values/a.yaml', '$values/values/gone.yaml'],
    ignoreMissingValueFiles: true,
    values: 'ignored: true',
    valuesObject: { b: 'object', list: [1, 2] },
    parameters: [
      { name: 'tag', value: '1', forceString: true },
      { name: 'list[1]', value: '5' },
      { name: 'text', value: 'a,b $ARGOCD_APP_NAME' },
    ],
  };
  const ignoreDifferences = [
    {
      group: 'apps',
      kind: 'Deployment',
      name: 'web',
      jsonPointers: ['/spec/replicas'],
      jqPathExpressions: ['.metadata.labels["a/b"]'],
    },
  ];
  const sources = [remote('web', { helm }), { repoURL, ref: 'values' }, { repoURL, path: 'extra' }];
  const result = await importing('argocd', {
    'web.yaml': documents(
      app('web', { sources, ignoreDifferences, syncPolicy: { automated: { selfHeal: true } } }),
    ),
    'values/a.yaml': 'a: file\nb: file\n',
    'extra/map.yaml': documents(k.configMap('extra', { text: '${cluster.name}' })),
    'extra/deeper/not.yaml': documents(k.configMap('not')),
  });
  expect([result.code, result.problems]).toEqual([0, []]);
  const { releases, objects } = await result.on('in-cluster');
  expect(releases['apps/shop'].values).toEqual({
    a: 'file',
    b: 'object',
    list: [1, 5],
    tag: '1',
    text: 'a,b web',
  });
  expect(releases['apps/shop'].policy).toMatchObject({
    adopt: ['*'],
    drift: {
      mode: 'correct',
      ignore: [{ target: 'Deployment/web', paths: ['/spec/replicas', '/metadata/labels/a~1b'] }],
    },
  });
  expect(objects).toEqual({
    'ConfigMap/extra': k.configMap('extra', { text: '${cluster.name}' }, { metadata: { namespace: 'apps' } }),
  });
});

test('an app of apps that is a chart is followed, and its waves become dependencies', async () => {
  const wave = (name: string, number: number) =>
    documents(
      app(
        name,
        { source: remote(name, { targetRevision: '{{ .Values.version }}' }) },
        { metadata: { annotations: { 'argocd.argoproj.io/sync-wave': String(number) } } },
      ),
    );
  const result = await importing('argocd', {
    ...CHART,
    'charts/app/templates/apps.yaml': [wave('first', -1), wave('second', 0), wave('third', 5)].join(
      '\n---\n',
    ),
    'root.yaml': documents(
      app('root', { source: { repoURL, path: 'charts/app', helm: { values: 'version: 2.0.0' } } }),
    ),
  });
  const { releases } = await result.on('in-cluster');
  expect(Object.values(releases).map(({ id, chart, needs }) => [id, chart.version, needs])).toEqual([
    ['apps/first', '2.0.0', []],
    ['apps/second', '2.0.0', ['apps/first']],
    ['apps/third', '2.0.0', ['apps/second']],
  ]);
});

test.each([
  ['plain', false, '{{path.basename}}', '{{path}}', '{{metadata.labels.env}}', '{{server}}', '{{name}}'],
  [
    'Go',
    true,
    '{{ .path.basename | normalize }}',
    '{{ .path.path }}',
    '{{ index .metadata.labels "env" | lower }}',
    '{{ .server }}',
    '{{ .name }}',
  ],
])(
  'a matrix of clusters and folders, with %s templates, has each release once',
  async (_, goTemplate, folder, path, env, server, name) => {
    const generators = [
      { clusters: { selector: { matchExpressions: [{ key: 'env', operator: 'Exists' }] } } },
      { git: { repoURL, directories: [{ path: 'charts/*' }, { path: 'charts/old', exclude: true }] } },
    ];
    const template = app(`${name}-${folder}`, {
      source: { repoURL, path, helm: { valueFiles: ['values.yaml', `values-${env}.yaml`] } },
      destination: { server, namespace: folder },
    });
    const result = await importing('argocd', {
      ...CHART,
      'charts/app/values.yaml': 'size: 0\n',
      'charts/app/values-prod.yaml': 'size: 3\nsame: true\n',
      'charts/app/values-test.yaml': 'size: 1\nsame: true\n',
      'charts/old/Chart.yaml': '',
      'set.yaml': documents(
        set('all', [{ matrix: { generators } }], template, { goTemplate }),
        cluster('eu', 'prod'),
        cluster('lab', 'test'),
      ),
    });
    expect(result.problems).toEqual([]);
    expect(result.paths).toEqual([
      'charts/app/Chart.yaml',
      'charts/app/values.yaml',
      'clusters/eu.yaml',
      'clusters/lab.yaml',
      'fermata.yaml',
      'profiles/all.yaml',
      'values/all.yaml',
      'values/all/eu.yaml',
      'values/all/lab.yaml',
    ]);
    expect(await result.text('profiles/all.yaml')).toContain('name: ${cluster.name}-app');
    expect((await result.on('eu')).releases['app/eu-app'].values).toEqual({ size: 3, same: true });
    for (const one of result.paths) expect(await result.text(one)).not.toContain('a-login');
  },
);

test('list and git file generators give their clusters', async () => {
  const template = app('{{cluster}}-web', {
    source: remote('web', { targetRevision: '{{web.version}}', helm: { releaseName: 'web' } }),
    destination: { name: '{{cluster}}', namespace: 'apps' },
  });
  const generators = [
    { list: { elements: [{ cluster: 'a', 'web.version': '1.0.0' }] } },
    { git: { repoURL, files: [{ path: 'envs/**/config.json' }] } },
  ];
  const result = await importing('argocd', {
    'set.yaml': documents(set('web', generators, template)),
    'envs/eu/b/config.json': '{"cluster": "b", "web": {"version": "2.0.0"}}',
  });
  expect(result.statuses).toEqual(['a apps/web converted', 'b apps/web converted']);
  expect((await result.on('b')).releases['apps/web'].chart.version).toBe('2.0.0');
});

test('with no cluster in git, a cluster generator becomes a selector', async () => {
  const template = app('{{name}}-web', {
    source: remote('web', {
      helm: { releaseName: 'web', valuesObject: { zone: '{{metadata.labels.zone}}' } },
    }),
    destination: { server: '{{server}}', namespace: 'apps' },
  });
  const result = await importing('argocd', {
    'set.yaml': documents(
      set('web', [{ clusters: { selector: { matchLabels: { env: 'prod' } } } }], template),
    ),
  });
  expect([result.code, result.statuses]).toEqual([0, ['* apps/web converted']]);
  expect(await result.text('profiles/web.yaml')).toMatch(/clusterSelector:\s+matchLabels:\s+env: prod/);
  expect(await result.text('values/web.yaml')).toBe('zone: ${cluster.labels.zone}\n');
});

test("a kustomization's helmCharts become releases, and Argo CD's edits are made", async () => {
  const helmCharts = [
    {
      name: 'db',
      repo: 'https://charts.example.com',
      version: '1.0.0',
      releaseName: 'db',
      valuesFile: 'db.yaml',
      valuesInline: { b: 2 },
    },
  ];
  const result = await importing('argocd', {
    'apps.yaml': documents(
      app('db', { source: { repoURL, path: 'db' } }),
      app('web', {
        source: { repoURL, path: 'web', kustomize: { namePrefix: 'x-', images: ['app=other:2'] } },
      }),
    ),
    'db/kustomization.yaml': documents({ namespace: 'data', helmCharts }),
    'db/db.yaml': 'a: 1\nb: 1\n',
    'web/kustomization.yaml': 'resources: [web.yaml]',
    'web/web.yaml': documents(k.deployment('web')),
  });
  const { releases, objects } = await result.on('in-cluster');
  expect(releases['data/db'].values).toEqual({ a: 1, b: 2 });
  expect(objects['Deployment/x-web'].spec.template.spec.containers[0].image).toBe('other:2');
});

test('what cannot be converted is named', async () => {
  const result = await importing('argocd', {
    'a.yaml': documents(app('plugin', { source: { repoURL, path: 'hooks', plugin: {} } })),
    'b.yaml': documents(app('hooks', { source: { repoURL, path: 'hooks' } })),
    'c.yaml': documents(set('pulls', [{ pullRequest: {} }], app('x', { source: remote('web') }))),
    'd.yaml': documents(
      app('far', { source: remote('web', { helm: { valueFiles: ['values-prod.yaml'] } }) }),
    ),
    'hooks/all.yaml': documents(
      k.configMap('map'),
      k.job('migrate', undefined, { metadata: { annotations: { 'argocd.argoproj.io/hook': 'PreSync' } } }),
    ),
  });
  expect(result.problems.map((line: string) => line.replace(/:\d+:/, ':'))).toEqual([
    'a.yaml: a plugin renders it',
    'c.yaml: pulls is not converted: has a pullRequest generator, which asks another service',
    'd.yaml: apps/far is not converted: reads values-prod.yaml, which is not in this repository',
    'hooks/all.yaml: Job/migrate is a PreSync hook',
  ]);
});

test('an overlay of Applications that does not build is reported, and one with none is not', async () => {
  const result = await importing('argocd', {
    'base/kustomization.yaml': 'resources: [web.yaml]',
    'base/web.yaml': documents(app('web', { source: remote('web') })),
    'prod/kustomization.yaml': 'resources: [../base]\npatches:\n  - path: gone.yaml',
    'other/kustomization.yaml': 'resources: [gone.yaml]',
  });
  expect([result.code, result.problems]).toEqual([
    1,
    ['prod/kustomization.yaml:3: prod/gone.yaml does not exist'],
  ]);
});
