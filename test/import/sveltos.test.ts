import { expect, test } from 'vitest';
import * as k from '../e2e/harness/objects.ts';
import { documents, importing } from './harness.ts';

const chart = (name: string, more: object = {}) => ({
  repositoryURL: 'https://charts.example.com',
  repositoryName: 'acme',
  chartName: `acme/${name}`,
  chartVersion: '1.0.0',
  releaseName: name,
  releaseNamespace: 'apps',
  ...more,
});
const profile = (name: string, env: string | undefined, spec: object, more: object = {}) =>
  k.merge(
    k.object('config.projectsveltos.io/v1beta1', 'ClusterProfile', name, {
      spec: { clusterSelector: env && { matchLabels: { env } }, ...spec },
    }),
    more,
  );
const cluster = (name: string, labels: object, namespace = 'fleet') =>
  k.object('lib.projectsveltos.io/v1beta1', 'SveltosCluster', name, { metadata: { namespace, labels } });
const clusters = documents(
  cluster('eu', { env: 'prod', size: '3', canary: 'yes-please' }),
  cluster('us', { env: 'prod', size: '5' }, 'team'),
  cluster('lab', { env: 'test', size: '1' }),
);
const map = (name: string, data: object, isTemplate = false) =>
  k.configMap(name, data, {
    metadata: { namespace: 'default', annotations: isTemplate ? { 'projectsveltos.io/template': 'ok' } : {} },
  });
const ref = (name: string) => ({ kind: 'ConfigMap', namespace: 'default', name });

test('selectors, tiers and dependencies stay, and a prerequisite goes where its dependent does', async () => {
  const result = await importing('sveltos', {
    'clusters.yaml': clusters,
    'profiles.yaml': documents(
      profile('base', undefined, { helmCharts: [chart('db')] }),
      profile('web', 'prod', { dependsOn: ['base'], helmCharts: [chart('cache'), chart('web')] }),
      profile('canary', undefined, {
        tier: 50,
        clusterSelector: { matchLabels: { canary: 'yes-please' } },
        helmCharts: [chart('web', { chartVersion: '2.0.0' })],
      }),
      profile(
        'own',
        'prod',
        { helmCharts: [chart('own')] },
        { kind: 'Profile', metadata: { namespace: 'team' } },
      ),
      profile('idle', undefined, { helmCharts: [chart('idle')] }),
    ),
  });
  expect([result.code, result.problems]).toEqual([0, []]);
  const on = async (name: string) =>
    Object.values((await result.on(name)).releases).map(({ name, chart }) => `${name} ${chart.version}`);
  expect([await on('eu'), await on('us'), await on('lab')]).toEqual([
    ['cache 1.0.0', 'db 1.0.0', 'web 2.0.0'],
    ['cache 1.0.0', 'db 1.0.0', 'own 1.0.0', 'web 1.0.0'],
    [],
  ]);
  expect((await result.on('us')).releases['apps/web'].needs).toEqual(['apps/cache', 'apps/db']);
  expect(await result.text('profiles/web.yaml')).toMatch(/clusterSelector:\s+matchLabels:\s+env: prod/);
  expect(result.statuses).toContain('* apps/idle unused');
});

test('templates are rendered for each cluster, valuesFrom wins over values, and custom kinds wait for the charts', async () => {
  const values =
    'a: inline\nb: inline\nreplicas: {{ index .Cluster.metadata.labels "size" }}\nname: {{ .Cluster.metadata.name | upper }}\n';
  const policies = documents(
    k.configMap('who', { name: '{{ .Cluster.metadata.name }}' }),
    k.widget('example.com', 'one'),
  );
  const result = await importing('sveltos', {
    'clusters.yaml': clusters,
    'all.yaml': documents(
      profile('web', 'prod', {
        helmCharts: [chart('web', { values, valuesFrom: [ref('values')] })],
        policyRefs: [ref('policies')],
      }),
      map('values', { values: 'b: from' }),
      map('policies', { 'all.yaml': policies }, true),
    ),
  });
  const { releases, objects, configs } = await result.on('us');
  expect(releases['apps/web'].values).toEqual({ a: 'inline', b: 'from', replicas: 5, name: 'US' });
  expect(objects['ConfigMap/who']).toMatchObject({
    metadata: { namespace: 'default' },
    data: { name: 'us' },
  });
  expect(configs.map(({ needs }: any) => needs).sort()).toEqual([[], ['apps/web']]);
  expect(result.paths.filter((path) => path.startsWith('profiles/'))).toEqual(['profiles/web.yaml']);
});

test('two clusters of one name are not taken for one', async () => {
  const clusterRefs = [{ name: 'eu', namespace: 'other' }];
  const result = await importing('sveltos', {
    'all.yaml': documents(
      cluster('eu', { env: 'prod' }),
      cluster('eu', {}, 'other'),
      profile('a', 'prod', { helmCharts: [chart('a')] }),
      profile('b', undefined, { clusterRefs, helmCharts: [chart('b')] }),
    ),
  });
  expect(result.problems).toEqual([expect.stringContaining('SveltosCluster/other/eu is left out')]);
  expect(Object.keys((await result.on('eu')).releases)).toEqual(['apps/a']);
});

test('with no cluster in git the profiles are written, and what needs one is reported', async () => {
  const result = await importing('sveltos', {
    'all.yaml': documents(
      profile('web', 'prod', {
        helmCharts: [
          chart('plain'),
          chart('spec', { values: 'host: {{ .Cluster.spec.host }}' }),
          chart('live', { values: 'a: {{ (getResource "x").data.a }}' }),
        ],
        policyRefs: [ref('gone')],
      }),
    ),
  });
  expect(result.statuses).toEqual(['* apps/live reported', '* apps/plain converted', '* apps/spec reported']);
  expect(result.problems).toHaveLength(3);
  expect((await result.run('validate')).code).toBe(0);
});

test('a template that fails is reported with the field that it missed', async () => {
  const helmCharts = [chart('spec', { values: 'host: {{ .Cluster.spec.endpoint.host | quote }}' })];
  const result = await importing('sveltos', {
    'clusters.yaml': clusters,
    'all.yaml': documents(profile('web', 'test', { helmCharts })),
  });
  expect(result.problems).toEqual([
    expect.stringMatching(
      /apps\/spec is not converted: cannot be rendered: at <.Cluster.spec.endpoint.host>/,
    ),
  ]);
});

test.each([
  [{ matchExpressions: { key: 'env' } }, 'its selector.matchExpressions must be a list'],
  [
    { matchExpressions: [{ key: 'env', operator: 'In', values: 3 }] },
    'its selector.matchExpressions.0.values must be a list',
  ],
  ['env=(prod', 'env=(prod'],
])(
  'a profile with the selector %j is reported, and the others are converted',
  async (clusterSelector, message) => {
    const result = await importing('sveltos', {
      'clusters.yaml': clusters,
      'all.yaml': documents(
        profile('a', undefined, { clusterSelector, helmCharts: [chart('a')] }),
        profile('b', 'test', { helmCharts: [chart('b')] }),
      ),
    });
    expect([result.problems, result.statuses]).toEqual([
      [expect.stringContaining(message)],
      ['* apps/a reported', 'lab apps/b converted'],
    ]);
  },
);
