import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { definitionOf } from '../../src/fleet/desired-set.ts';
import { folderOf, serve } from '../charts/harness.ts';
import { cluster, desiredOf, profile, profileFor, release, releases, type Files } from '../fleet/harness.ts';
import { createFleet, map } from './harness.ts';

describe("an entry's definition", () => {
  const FILES = {
    'clusters/one.yaml': cluster('one', '', 'vars: {used: a, unused: a}'),
    'profiles/p.yaml': profile('p', 'config: [prod, other]', releases(release('web'))),
    'prod/kustomization.yaml':
      'resources: [../base]\ncomponents: [../part]\npatches: [{path: ../patch.yaml}]',
    'base/kustomization.yaml': 'resources: [a.yaml]\nconfigMapGenerator: [{name: g, files: [g.txt]}]',
    'base/a.yaml': `# \${cluster. is never closed here\n${map('a', { key: '${cluster.vars.none:-${cluster.vars.used}}' })}`,
    'base/g.txt': 'text',
    'base/unlisted.yaml': map('unlisted'),
    'part/kustomization.yaml': 'kind: Component',
    'patch.yaml': map('a'),
    'other/kustomization.yaml': 'resources: [b.yaml]',
    'other/b.yaml': map('b'),
  };
  const definitions = async (files: Files) => {
    const { set } = await desiredOf({ ...FILES, ...files });
    return [...set.configs, ...set.releases].map((item) => [item.id, definitionOf(item, set)].join(' '));
  };

  test.each<[string, Files, string[]]>([
    ["a base's manifest", { 'base/a.yaml': map('a') }, ['config:prod']],
    ["a base's kustomization", { 'base/kustomization.yaml': 'resources: [a.yaml]' }, ['config:prod']],
    ["a generator's file", { 'base/g.txt': 'other' }, ['config:prod']],
    ['a component', { 'part/kustomization.yaml': 'kind: Component\nnamePrefix: a' }, ['config:prod']],
    ['a patch outside its folder', { 'patch.yaml': map('a', {}) }, ['config:prod']],
    [
      'a variable that a base uses',
      { 'clusters/one.yaml': cluster('one', '', 'vars: {used: b, unused: a}') },
      ['config:prod'],
    ],
    ['another variable', { 'clusters/one.yaml': cluster('one', '', 'vars: {used: a, unused: b}') }, []],
    ['a file that no kustomization lists', { 'base/unlisted.yaml': 'not: [yaml' }, []],
    ['a comment in a kustomization', { 'other/kustomization.yaml': '# Why.\nresources:\n- b.yaml' }, []],
  ])('after a change to %s', async (_, change, changed) => {
    const before = await definitions({});
    const after = await definitions(change);
    expect(after.filter((one) => !before.includes(one)).map((one) => one.split(' ')[0])).toEqual(changed);
  });
});

test('variables are substituted after the build and before the patches, with their types', async () => {
  const fleet = await createFleet({
    config: [
      {
        path: 'prod',
        namespace: 'apps',
        patches: [
          { target: 'Widget/w-one', patch: [{ op: 'copy', from: '/spec/replicas', path: '/spec/copy' }] },
        ],
      },
    ],
    files: {
      'prod/kustomization.yaml': 'resources: [w.yaml]\nnameSuffix: -${cluster.name}',
      'prod/w.yaml':
        'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec:\n  replicas: ${cluster.vars.replicas}',
    },
  });
  expect(await fleet.objects()).toMatchObject([
    { metadata: { name: 'w-one', namespace: 'apps' }, spec: { replicas: 3, copy: 3 } },
  ]);
});

test("a generator's literal stays text, and a reference that is folded over two lines is seen", async () => {
  const files = (value: number) => ({
    'clusters/one.yaml': cluster('one', '', `vars: {replicas: 1.10, folded: v${value}}`),
    'prod/kustomization.yaml':
      'resources: [a.yaml]\nconfigMapGenerator: [{name: g, namespace: apps, literals: ["n=${cluster.vars.replicas}"]}]',
    'prod/a.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: apps}\ndata:\n  a: "${cluster.vars.fol\\\n    ded}"\n',
    'profiles/p.yaml': profile('p', 'config: [prod]'),
  });
  expect((await (await createFleet({ files: files(1) })).objects()).map(({ data }) => data)).toEqual([
    { a: 'v1' },
    { n: '1.10' },
  ]);
  expect((await desiredOf(files(1))).set.digest).not.toBe((await desiredOf(files(2))).set.digest);
});

test('a replacement that splits an encrypted value is refused', async () => {
  const files = {
    'prod/kustomization.yaml': 'resources: [s.yaml]\nreplacements: [{path: r.yaml}]',
    'prod/r.yaml': 'source: {kind: Secret, fieldPath: stringData.a, options: {delimiter: "-"}}',
    'prod/s.yaml':
      'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: "ENC[AES256_GCM,data:eA==,type:str]"}\nsops: {mac: x}',
  };
  expect((await (await createFleet({ config: ['prod'], files })).run('validate')).stderr).toContain(
    'prod/r.yaml: has a replacement that splits',
  );
});

test('files as Windows saves them, and a base behind a symlink, build alike', async () => {
  const windows = (text: string) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
  const fleet = await createFleet({
    config: ['prod'],
    files: {
      'prod/kustomization.yaml': windows('resources:\n- link\n'),
      'deep/base/kustomization.yaml': 'resources: [../a.yaml]',
      'deep/a.yaml': windows(map('a', { text: 'Grüße' })),
    },
  });
  await symlink('../deep/base', join(fleet.repo.dir, 'prod/link'));
  expect(await fleet.objects()).toMatchObject([{ data: { text: 'Grüße' } }]);
});

test.each([
  ['resources: [a.yaml, b.yml]', 'prod/kustomization.yaml:1: prod/b.yml does not exist'],
  ['resources: [../plain]', 'plain has no kustomization.yaml'],
  ['resources: [.]', 'prod includes itself'],
  ['', 'prod/kustomization.yaml: is empty'],
  ['resources: [a.yaml]\nresorces: []', /prod: does not build: .*unknown field "resorces"/],
  ['resources: [a.yaml]\npatches: [{path: ../plain/b.yaml}]', /does not build: no resource matches/],
  [
    'resources: [a.yaml]\nnameSuffix: ${cluster.vars.none}',
    /prod \(ConfigMap\/a.*, as built\):\d+: uses vars.none/,
  ],
])('validate refuses the kustomization "%s"', async (text, message) => {
  const fleet = await createFleet({
    config: ['prod'],
    files: { 'prod/kustomization.yaml': text, 'prod/a.yaml': map('a'), 'plain/b.yaml': map('b') },
  });
  const { code, stderr } = await fleet.run('validate');
  expect([code, stderr]).toEqual([
    2,
    typeof message === 'string' ? expect.stringContaining(message) : expect.stringMatching(message),
  ]);
});

test('without the program, the error says how to get it', async () => {
  const fleet = await createFleet({
    config: ['prod'],
    files: { 'prod/kustomization.yaml': 'resources: [a.yaml]', 'prod/a.yaml': map('a') },
  });
  fleet.env.FERMATA_KUSTOMIZE = '/no/kustomize';
  expect(await fleet.run('validate')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cannot be run\nInstall Kustomize/),
  });
});

describe('an object that several entries list', () => {
  const overlays = (a: string, b: string) => ({
    'a/kustomization.yaml': 'resources: [m.yaml]',
    'a/m.yaml': map('shared', { key: a }),
    'b/kustomization.yaml': 'resources: [m.yaml]',
    'b/m.yaml': map('shared', { key: b }),
  });

  test('is applied once if they agree, and refused if they do not', async () => {
    const fleet = await createFleet({ config: ['a', 'b'], files: overlays('same', 'same') });
    expect(await fleet.objects()).toHaveLength(1);
    await fleet.repo.write(overlays('one', 'two'));
    expect(await fleet.run('validate')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('a: ties with b: both define ConfigMap/apps/shared'),
    });
  });

  test.each(['b', 'b/m.yaml'])('comes from the highest priority, here %s', async (path) => {
    const files = {
      ...overlays('low', 'high'),
      'profiles/q.yaml': profileFor('{}', 'q', 'priority: 1', `config: [${path}]`),
    };
    expect(await (await createFleet({ config: ['a'], files })).objects()).toMatchObject([
      { data: { key: 'high' } },
    ]);
  });
});

describe('a kustomization', () => {
  const plugin = (kind: string, fields: string) =>
    JSON.stringify(`apiVersion: builtin\nkind: ${kind}\nmetadata: {name: p}\n${fields}`);
  const EXEC =
    'apiVersion: example.com/v1\nkind: Run\nmetadata:\n  name: r\n  annotations:\n    config.kubernetes.io/function: "exec: {path: ./run.sh}"\n';
  /** Each field that names a file, with `@` for the name. */
  const FIELDS = [
    'resources: [@]',
    'RESOURCES: [@]',
    'reſources: [@]',
    'bases: [@]',
    'components: [@]',
    'crds: [@]',
    'configurations: [@]',
    'openapi: {path: @}',
    'replacements: [{path: @}]',
    'patches: [{Path: @}]',
    'patchesJson6902: [{path: @, target: {name: a}}]',
    'patchesStrategicMerge: [@]',
    'configMapGenerator: [{name: a, files: [@]}]',
    'configMapGenerator: [{name: a, files: [key=@]}]',
    'secretGenerator: [{name: a, envs: [@]}]',
    'secretGenerator: [{name: a, env: @}]',
    'generators: [@]',
    'validators: [@]',
    `transformers: [${plugin('PatchTransformer', 'path: @')}]`,
    `transformers: [${plugin('PatchStrategicMergeTransformer', 'paths: [@]')}]`,
    `transformers: [${plugin('ValueAddTransformer', 'targetFilePath: @')}]`,
    `transformers: [${plugin('ReplacementTransformer', 'replacements: [{path: @}]')}]`,
    `generators: [${plugin('SecretGenerator', 'files: [@]')}]`,
  ];
  const validate = async (text: string, files = {}) =>
    (await createFleet({ config: ['prod'], files: { 'prod/kustomization.yaml': text, ...files } })).run(
      'validate',
    );

  test.each(FIELDS)(
    'reads nothing outside the repository, and fetches nothing itself, through %s',
    async (field) => {
      const outside = join(await folderOf({ 'a.yaml': map('a') }), 'a.yaml');
      const server = await serve({ '/a.yaml': map('a') });
      for (const [name, message] of [
        [outside, /leaves the root/],
        [`${'../'.repeat(20)}${outside.slice(1)}`, /leaves the root/],
        [`${server.url}/a.yaml`, /is not pinned|from elsewhere/],
      ] as const)
        expect(await validate(field.replace('@', name))).toMatchObject({
          code: 2,
          stderr: expect.stringMatching(message),
        });
      expect(server.requests).toEqual([]);
    },
  );

  test.each([
    ['a program', 'generators: [run.yaml]', 'asks for the plugin Run, and Fermata runs none'],
    ['a program in a list', 'transformers: [list.yaml]', 'asks for the plugin Run'],
    ['Helm', 'helmCharts: [{name: a, repo: "https://charts.example.com"}]', 'has Kustomize run Helm'],
    [
      'Helm as a generator',
      `generators: [${plugin('HelmChartInflationGenerator', 'name: a')}]`,
      'asks for the plugin Helm',
    ],
    [
      'a transformer that a build would rewrite',
      'transformers: [made]',
      'changes the generators or transformers',
    ],
    [
      'one kind under the name of another',
      `transformers: [${plugin('LabelTransformer', '!!binary a2luZA==: PatchTransformer\npath: /a.yaml')}]`,
      'leaves the root',
    ],
    [
      'a merge that only Kustomize would make',
      `transformers: [${plugin('PatchTransformer', '"<<": {path: /a.yaml}')}]`,
      'has a key that is the text <<',
    ],
    ['a repository on disk', 'resources: ["file:///etc/repo.git"]', 'is not an address that Fermata fetches'],
    [
      'an option of ssh',
      'resources: ["ssh://-oProxyCommand=x/a/b"]',
      'is not an address that Fermata fetches',
    ],
  ])('cannot ask for %s', async (_, text, message) => {
    const files = {
      'prod/run.yaml': EXEC,
      'prod/list.yaml': `apiVersion: v1\nkind: List\nitems:\n-\n${EXEC.replace(/^/gm, '  ')}`,
      'prod/made/kustomization.yaml': 'resources: []\npatches: []',
    };
    expect(await validate(text, files)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});
