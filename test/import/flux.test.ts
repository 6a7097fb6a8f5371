import { describe, expect, test } from 'vitest';
import { substituted } from '../../src/import/flux/substitution.ts';
import { spelledOut } from '../../src/import/references.ts';
import * as k from '../e2e/harness/objects.ts';
import { CHART, documents, encrypted, importing } from './harness.ts';

const flux =
  (group: string, kind: string) =>
  (name: string, spec: object, namespace = 'apps') =>
    k.object(`${group}.fluxcd.io/v1`, kind, name, { metadata: { namespace }, spec });
const source = (kind: string) => flux('source.toolkit', kind);
const OWN = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
const kustomization = (name: string, path: string, more: object = {}) =>
  flux('kustomize.toolkit', 'Kustomization')(
    name,
    { interval: '1m', prune: true, path, sourceRef: OWN, ...more },
    'flux-system',
  );
const repository = source('HelmRepository')('acme', { url: 'https://charts.example.com/' });
const release = (name: string, more: object = {}) =>
  flux('helm.toolkit', 'HelmRelease')(
    name,
    k.merge(
      {
        chart: {
          spec: { chart: name, version: '1.0.0', sourceRef: { kind: 'HelmRepository', name: 'acme' } },
        },
      },
      more,
    ),
  );
const inApps = (object: object) => k.merge(object, { metadata: { namespace: 'apps' } });
/** One cluster, `one`, whose Kustomization applies these. */
const withApps = (objects: object[], more: object = {}, files: object = {}) =>
  importing('flux', {
    'clusters/one/apps.yaml': documents(kustomization('apps', './apps', more)),
    'apps/all.yaml': documents(repository, ...objects),
    ...files,
  });

test('two clusters share a release once; what differs is a variable or an optional file, and comments stay', async () => {
  const overlay = (version: string, replicas: number) =>
    documents({
      resources: ['../base'],
      patches: [
        { patch: JSON.stringify(release('web', { chart: { spec: { version } }, values: { replicas } })) },
      ],
    });
  const cluster = (name: string) =>
    documents(
      kustomization('infra', './infra'),
      kustomization('apps', `./apps/${name}`, {
        dependsOn: [{ name: 'infra' }],
        postBuild: { substitute: { DOMAIN: `${name}.example.com` } },
      }),
    );
  const result = await importing('flux', {
    'clusters/staging/all.yaml': cluster('staging'),
    'clusters/prod/all.yaml': cluster('prod'),
    'infra/all.yaml': documents(repository, release('db')),
    'apps/base/kustomization.yaml': 'namespace: apps\nresources: [web.yaml]',
    'apps/base/web.yaml': `apiVersion: helm.toolkit.fluxcd.io/v1
kind: HelmRelease
metadata: {name: web}
spec:
  interval: 5m
  values:
    # Where it is served.
    host: web.\${DOMAIN}
    country: "no"
`,
    'apps/staging/kustomization.yaml': overlay('2.0.0', 1),
    'apps/prod/kustomization.yaml': overlay('1.0.0', 3),
  });

  expect([result.code, result.problems]).toEqual([0, []]);
  expect(result.notes).toContain("apps/base/web.yaml:5: a HelmRelease's interval is left out");
  expect(result.paths).toEqual([
    'clusters/prod.yaml',
    'clusters/staging.yaml',
    'fermata.yaml',
    'profiles/apps.yaml',
    'profiles/infra.yaml',
    'values/web.yaml',
    'values/web/prod.yaml',
    'values/web/staging.yaml',
  ]);
  expect(await result.text('values/web.yaml')).toBe(
    '# Where it is served.\nhost: web.${cluster.vars.DOMAIN}\ncountry: "no"\n',
  );
  for (const [name, version, replicas] of [
    ['staging', '2.0.0', 1],
    ['prod', '1.0.0', 3],
  ] as const) {
    const { chart, values, needs } = (await result.on(name)).releases['apps/web'];
    expect([chart, values, needs]).toEqual([
      { type: 'remote', repo: 'https://charts.example.com', name: 'web', version },
      { host: `web.${name}.example.com`, country: 'no', replicas },
      ['apps/db'],
    ]);
  }
  expect((await result.run('validate')).code).toBe(0);
});

test('each kind of source gives a chart, or is reported', async () => {
  const from = (name: string, kind: string, chart: string, sourceName = name) =>
    release(name, {
      chart: {
        spec: { chart, sourceRef: { ...(sourceName === 'flux-system' && OWN), kind, name: sourceName } },
      },
    });
  const byRef = (name: string, kind: string) =>
    flux('helm.toolkit', 'HelmRelease')(name, { chartRef: { kind, name } });
  const digest = `sha256:${'a'.repeat(64)}`;
  const artifacts = [{ name: 'artifact', copy: [{ from: '@all/charts/app/**', to: '@artifact/app/' }] }];
  const result = await withApps(
    [
      source('HelmRepository')('oci', {
        type: 'oci',
        url: 'oci://registry.example.com/charts',
        secretRef: { name: 'login' },
      }),
      from('oci', 'HelmRepository', 'api'),
      source('OCIRepository')('tagged', {
        url: 'oci://registry.example.com/charts/api',
        ref: { tag: '1.2.0_b7', digest },
      }),
      byRef('tagged', 'OCIRepository'),
      source('HelmChart')('shared', {
        chart: 'db',
        version: '^2',
        sourceRef: { kind: 'HelmRepository', name: 'acme' },
      }),
      byRef('shared', 'HelmChart'),
      source('GitRepository')('other', { url: 'https://git.example.com/acme/charts', ref: { tag: 'v2' } }),
      from('other', 'GitRepository', './stable/api'),
      from('own', 'GitRepository', './charts/app', 'flux-system'),
      flux('source.extensions', 'ArtifactGenerator')('generator', {
        sources: [{ alias: 'all', ...OWN }],
        artifacts,
      }),
      byRef('artifact', 'ExternalArtifact'),
      source('Bucket')('bucket', { bucketName: 'charts' }),
      from('bucket', 'Bucket', './api'),
    ],
    {},
    CHART,
  );

  expect(result.problems).toEqual([
    expect.stringMatching(
      /^apps\/all.yaml:\d+: apps\/bucket is not converted: takes its files from a Bucket/,
    ),
  ]);
  expect(result.statuses.filter((line: string) => !line.endsWith('converted'))).toEqual([
    'one apps/bucket reported',
  ]);
  const profile = await result.text('profiles/apps.yaml');
  for (const chart of [
    'repo: oci://registry.example.com/charts name: api version: 1.0.0',
    `repo: oci://registry.example.com/charts name: api version: 1.2.0+b7 digest: ${digest}`,
    'repo: https://charts.example.com name: db version: ^2',
    'git: https://git.example.com/acme/charts ref: v2 path: stable/api',
    'path: charts/charts/app',
    'path: charts/artifact/app',
  ])
    expect(profile.replace(/\s+/g, ' ')).toContain(`chart: ${chart} `);
  expect(await result.text('fermata.yaml')).toMatch(
    /url: oci:\/\/registry.example.com\/charts\s+secret: login/,
  );
});

test('valuesFrom keeps its order: ConfigMaps in git become values, and an encrypted Secret is copied and read live', async () => {
  const secret = await encrypted(
    documents(k.secret('keys', { 'values.yaml': 'a: hidden', token: 'hidden' })),
    '--encrypted-regex',
    '^stringData$',
  );
  const valuesFrom = [
    { kind: 'ConfigMap', name: 'first' },
    { kind: 'Secret', name: 'keys' },
    { kind: 'Secret', name: 'keys', valuesKey: 'token', targetPath: 'auth.token' },
    { kind: 'ConfigMap', name: 'last', valuesKey: 'count', targetPath: 'count' },
  ];
  const result = await withApps(
    [
      inApps(k.configMap('first', { 'values.yaml': 'a: one\nb: one' })),
      inApps(k.configMap('last', { count: '3' })),
      release('web', {
        targetNamespace: 'shop',
        valuesFrom,
        values: { b: 'inline', count: 1, auth: { token: 'loses' } },
      }),
    ],
    { targetNamespace: 'apps' },
    { 'apps/keys.sops.yaml': secret, '.sops.yaml': 'creation_rules: []\n' },
  );

  expect(result.problems).toEqual([]);
  const { releases, objects, configs } = await result.on('one');
  expect(releases['shop/shop-web']).toMatchObject({
    values: { a: 'one', b: 'inline', count: 3 },
    valuesFrom: [
      { name: 'keys', key: 'values.yaml' },
      { name: 'keys', key: 'token', targetPath: 'auth.token' },
    ],
  });
  expect(releases['shop/shop-web'].overrides).toEqual({ b: 'inline', count: 3, auth: {} });
  expect(objects).toEqual({});
  expect(configs.map(({ id }: any) => id).sort()).toEqual([
    'config:secrets/apps/keys.sops.yaml@apps',
    'config:secrets/apps/keys.sops.yaml@shop',
  ]);
  expect(await result.text('secrets/apps/keys.sops.yaml')).toBe(secret);
  expect(result.paths).toContain('.sops.yaml');
});

test('post-renderers, dependencies and settings become those of a release', async () => {
  const patches = [
    {
      target: { kind: 'Deployment', name: '(web|api)', labelSelector: 'tier=web' },
      patch: '- {op: add, path: /spec/paused, value: true}',
    },
    { patch: documents(k.configMap('web', { a: 'b' })) },
  ];
  const settings = {
    timeout: '10m',
    test: { enable: true },
    upgrade: { crds: 'CreateReplace' },
    driftDetection: { mode: 'warn', ignore: [{ target: { kind: 'Deployment' }, paths: ['/spec/replicas'] }] },
  };
  const result = await withApps(
    [
      release('db', { targetNamespace: 'data' }),
      release('web', {
        dependsOn: [{ name: 'db' }],
        postRenderers: [{ kustomize: { patches } }],
        ...settings,
      }),
    ],
    { prune: false },
  );
  const web = (await result.on('one')).releases['apps/web'];
  expect(web.needs).toEqual(['data/data-db']);
  expect(web.policy).toMatchObject({
    timeout: '10m',
    test: true,
    crds: 'apply',
    onRemove: 'keep',
    drift: { mode: 'report', ignore: [{ target: 'Deployment', paths: ['/spec/replicas'] }] },
  });
  expect(web.patches).toMatchObject([
    { target: 'Deployment/web', optional: true, selector: {} },
    { target: 'Deployment/api' },
    { target: 'ConfigMap/web', merge: { data: { a: 'b' } } },
  ]);
});

test('nothing is dropped in silence: each release is converted, reported or unused', async () => {
  const variables = await encrypted(
    documents(k.secret('vars', { HOST: 'hidden' }, { metadata: { namespace: 'flux-system' } })),
    '--encrypted-regex',
    '^stringData$',
  );
  const result = await withApps(
    [
      release('good'),
      release('secret', { values: { host: '${HOST}' } }),
      release('images', { postRenderers: [{ kustomize: { images: [{ name: 'a', newTag: 'b' }] } }] }),
      release('Bad_Name'),
      release('late', { dependsOn: [{ name: 'images' }] }),
    ],
    { postBuild: { substituteFrom: [{ kind: 'Secret', name: 'vars' }] } },
    { 'clusters/one/vars.yaml': variables, 'attic/old.yaml': documents(release('old')) },
  );
  expect(result.code).toBe(1);
  expect(result.statuses).toEqual([
    '* apps/old unused',
    'one apps/Bad_Name reported',
    'one apps/good converted',
    'one apps/images reported',
    'one apps/late converted',
    'one apps/secret reported',
  ]);
  expect(result.problems.map((line: string) => line.replace(/^apps\/all.yaml:\d+: /, ''))).toEqual([
    'apps/secret uses HOST, which git has only encrypted',
    'apps/images is not converted: it changes images after rendering',
    expect.stringContaining('apps/Bad_Name is not converted: its name is not valid'),
  ]);
  expect((await result.run('validate')).stdout).toContain('uses vars.HOST');
});

test('the releases of a Kustomization that does not build are reported, and the others are written', async () => {
  const result = await withApps(
    [release('good')],
    {},
    {
      'clusters/one/more.yaml': documents(kustomization('more', './more')),
      'more/kustomization.yaml': 'resources:\n  - web.yaml\n  - gone.yaml\n',
      'more/web.yaml': documents(release('web')),
    },
  );
  expect([result.problems, result.statuses]).toEqual([
    ['more/kustomization.yaml:3: more/gone.yaml does not exist'],
    ['one apps/good converted', 'one apps/web reported'],
  ]);
});

test('a patch for a remote base is reported with that base, and the rest is converted with its patches', async () => {
  const patch = (object: object) => ({ patch: JSON.stringify(object) });
  const result = await withApps(
    [release('web')],
    {},
    {
      'apps/kustomization.yaml': documents({
        resources: ['all.yaml', 'https://files.example.com/first.yaml', 'agent'],
        patches: [patch(release('web', { values: { replicas: 3 } })), patch(inApps(k.configMap('far')))],
      }),
      'apps/agent/kustomization.yaml': documents({
        resources: ['https://git.example.com/acme/agent.git//deploy?ref=v1'],
        patches: [patch(k.deployment('agent.v2'))],
      }),
    },
  );
  expect(result.problems.map((line: string) => line.replace(/^\S+ /, '')).sort()).toEqual([
    'takes objects from https://files.example.com/first.yaml, and may change them',
    'takes objects from https://git.example.com/acme/agent.git, and may change them',
  ]);
  const { releases, objects } = await result.on('one');
  expect([releases['apps/web'].values, objects]).toEqual([{ replicas: 3 }, {}]);
});

test('a kustomization that needs no change is copied with its base, and Flux itself is left out', async () => {
  const labels = { 'app.kubernetes.io/part-of': 'flux', 'app.kubernetes.io/instance': 'flux-system' };
  const result = await importing('flux', {
    'clusters/one/flux-system/gotk-components.yaml': documents(
      inApps(k.deployment('helm-controller', {}, { metadata: { labels } })),
    ),
    'clusters/one/flux-system/gotk-sync.yaml': documents(
      kustomization('flux-system', './clusters/one'),
      kustomization('plain', './overlay'),
    ),
    'base/kustomization.yaml': 'resources: [map.yaml]',
    'base/map.yaml': documents(k.configMap('map')),
    'overlay/kustomization.yaml': 'namespace: apps\nresources: [../base]',
  });
  expect(result.paths.filter((path) => !/^(clusters|profiles|fermata)/.test(path))).toEqual([
    'kustomize/base/kustomization.yaml',
    'kustomize/base/map.yaml',
    'kustomize/overlay/kustomization.yaml',
  ]);
  expect((await result.run('validate')).code).toBe(0);
});

test('what .sourceignore hides from Flux is not imported', async () => {
  const map = (name: string) => documents(inApps(k.configMap(name)));
  const result = await withApps(
    [],
    {},
    {
      '.sourceignore': '# Retired.\napps/old/\n',
      'apps/old/a.yaml': map('a'),
      'apps/new/.sourceignore': '*.draft.yaml\n!kept.draft.yaml\n',
      'apps/new/deep/b.draft.yaml': map('b'),
      'apps/new/kept.draft.yaml': map('c'),
      'apps/d.draft.yaml': map('d'),
    },
  );
  expect(Object.keys((await result.on('one')).objects).sort()).toEqual(['ConfigMap/c', 'ConfigMap/d']);
});

describe('postBuild', () => {
  const values = new Map(
    Object.entries({ NAME: 'Web-1', COUNT: '3', VERSION: '1.10', QUOTED: '"01"', EMPTY: '', HIDDEN: null }),
  );
  test.each([
    ['${NAME}', '${cluster.vars.NAME}'],
    ['${COUNT}', '${cluster.vars.COUNT}'],
    ['${COUNT}${COUNT}', 33],
    ['${VERSION}', 1.1],
    ['v${VERSION}', 'v1.10'],
    ['${QUOTED}', '01'],
    ['"${VERSION}"', '"1.10"'],
    ['a: ${VERSION}\n', 'a: 1.10\n'],
    ['${UNSET}', null],
    ['${UNSET:=${VERSION}-rc}', '1.10-rc'],
    ['${EMPTY:-true}', true],
    ['$${NAME} $NAME', '${NAME} $NAME'],
    ['${NAME,,} ${NAME:0:3} ${NAME/-/_} ${NAME%-1} ${#NAME}', 'web-1 Web Web_1 Web 5'],
    ['${HIDDEN}.example.com', '${cluster.vars.HIDDEN}.example.com'],
    ['$${cluster.name}', '$${cluster.name}'],
  ])('%j becomes %j', (text, expected) => {
    const object = substituted(
      k.configMap('a', { text }),
      { values, unseen: undefined },
      { file: 'a.yaml' },
      { NAME: 'Web-1', COUNT: 3 },
    );
    expect(spelledOut(object.data ?? null)).toEqual({ text: expected });
  });
});
