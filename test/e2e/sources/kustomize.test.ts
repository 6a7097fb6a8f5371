import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { one } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { withSops } from '../harness/sops.ts';
import { documents, MODES } from '../harness/world.ts';
import { kustomization, sourcesWorld } from './sources-world.ts';

const names = async (ns: string) =>
  (await one.list('ConfigMap', ns)).map(({ metadata }) => metadata.name.replace(/-\w{10}$/, '-HASH'));

describe.each(MODES)('in %s mode', (mode) => {
  test('a change in a base reaches what it feeds and nothing else, and a pass with no change starts nothing', async () => {
    const w = await sourcesWorld(mode);
    const state = (colour: string, resources = ['a.yaml', 'b.yaml']) => ({
      files: {
        'config/base/kustomization.yaml': kustomization({
          resources,
          configMapGenerator: [{ name: 'made', literals: [`colour=${colour}`] }],
        }),
        'config/base/a.yaml': documents(
          k.configMap('values', { 'values.yaml': `colour: ${colour}-\${cluster.name}` }),
        ),
        'config/base/b.yaml': documents(k.configMap('b')),
        'config/prod/kustomization.yaml': kustomization({ resources: ['../base'], namespace: w.ns }),
        'config/other/kustomization.yaml': kustomization({ resources: ['c.yaml'], namespace: w.ns }),
        'config/other/c.yaml': documents(k.configMap('c')),
      },
      profiles: {
        base: { config: ['config/prod'] },
        // Only the build shows that this release reads from the other profile.
        fed: {
          releases: [
            w.release('fed', [k.configMap('fed', { colour: '{{ .Values.colour }}' })], {
              valuesFrom: [{ kind: 'ConfigMap', name: 'values' }],
            }),
          ],
        },
        other: { config: ['config/other'], releases: [w.release('other', [k.configMap('other')])] },
      },
    });
    await w.converge(state('blue'));
    await Promise.all([w.kustomizeRuns(), w.helmRuns()]);
    w.emptyCache();
    w.proxy.clear();

    await w.converge();
    expect([await w.kustomizeRuns(), await w.helmRuns(), w.writes()]).toEqual([[], [], []]);

    await w.converge(state('green', ['a.yaml']));

    expect(await w.kustomizeRuns()).toEqual([expect.stringMatching(/^build .*config\/prod$/)]);
    expect([(await w.get('ConfigMap', 'fed')).data.colour, await w.revisions('fed')]).toEqual([
      'green-one',
      ['superseded', 'deployed'],
    ]);
    expect(w.writes().filter((write) => /other|\/c$/.test(write))).toEqual([]);
    expect(await names(w.ns)).toEqual(['c', 'fed', 'made-HASH', 'other', 'values']);

    await one.delete('ConfigMap', w.ns, 'c');
    expect((await w.sweep()).item('config:config/other')).toMatchObject({ action: 'repair' });
  });

  test('encrypted resources, patches and generator files are decrypted after the build, and never on disk', async () => {
    const w = await sourcesWorld(mode);
    const encrypt = await withSops(w);
    const onlyData = ['--encrypted-regex', '^(data|stringData|spec)$'];
    const as = (type: string) => ['--input-type', type, '--output-type', type];
    const files = {
      'config/prod/kustomization.yaml': kustomization({
        namespace: w.ns,
        namePrefix: 'p-',
        resources: ['secret.yaml', 'service.yaml'],
        patches: [{ path: 'patch.yaml' }],
        generatorOptions: { disableNameSuffixHash: true },
        secretGenerator: [{ name: 'made', envs: ['a.env'], files: ['values.yaml', 'key.pem'] }],
      }),
      'config/prod/secret.yaml': await encrypt(
        documents(k.secret('login', { a: 'canary-a-${cluster.name}' })),
        ...onlyData,
      ),
      'config/prod/patch.yaml': await encrypt(documents(k.secret('login', { b: 'canary-b' })), ...onlyData),
      'config/prod/service.yaml': await encrypt(
        'apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports:\n    # Why.\n    - port: 8123\n',
        ...onlyData,
      ),
      'config/prod/a.env': await encrypt('# Why.\nC=canary-c=1\\n2\n', ...as('dotenv')),
      'config/prod/values.yaml': await encrypt('d: canary-d\n'),
      'config/prod/key.pem': await encrypt('canary-e\n\u0001\n', ...as('binary')),
    };

    const { output } = await w.converge({ files, config: [{ path: 'config/prod', namespace: w.ns }] });

    const dataOf = async (name: string) =>
      Object.values((await w.get('Secret', name)).data).map((value) => atob(value as string));
    expect([
      await dataOf('p-login'),
      await dataOf('p-made'),
      (await w.get('Service', 'p-web')).spec.ports[0].port,
    ]).toEqual([
      ['canary-a-one', 'canary-b'],
      ['canary-c=1\\n2', 'canary-e\n\u0001\n', 'd: canary-d\n'],
      8123,
    ]);
    const onDisk = await readdir(w.directory, { recursive: true, withFileTypes: true });
    const texts = await Promise.all(
      onDisk
        .filter((file) => file.isFile())
        .map((file) => readFile(join(file.parentPath, file.name), 'utf8').catch(() => '')),
    );
    expect([output, ...texts].filter((text) => /canary-|Y2FuYXJ5L/.test(text))).toEqual([]);
    expect((await w.sweep()).items[0].drift).toBeUndefined();
  });

  test('a blank file, a broken build, or a rename of more than maxPrunes objects prunes nothing', async () => {
    const w = await sourcesWorld(mode);
    const state = (fields: object, b = documents(k.configMap('b'), k.configMap('c'))) => ({
      fleet: { maxPrunes: 2 },
      config: [{ path: 'config/prod', namespace: w.ns }],
      files: {
        'config/prod/kustomization.yaml': kustomization({ resources: ['a.yaml', 'b.yaml'], ...fields }),
        'config/prod/a.yaml': documents(k.configMap('a')),
        'config/prod/b.yaml': b,
      },
    });
    await w.converge(state({}));
    const before = await w.uids('ConfigMap/a', 'ConfigMap/b', 'ConfigMap/c');

    for (const [slip, reason] of [
      [state({}, '\n'), 'config/prod/b.yaml is blank'],
      [state({ patches: [{ patch: 'no patch' }] }), 'does not build'],
      [state({ namePrefix: 'x' }), 'would lose 3 config objects, and maxPrunes is 2'],
    ] as const) {
      await w.commit(slip);
      const [planned, applied] = [await w.fermata('plan', '--base', 'HEAD~1'), await w.apply()];
      expect([applied.code, applied.output, planned.stdout + planned.stderr]).toEqual([
        1,
        ...Array(2).fill(expect.stringContaining(reason)),
      ]);
      expect(await w.uids('ConfigMap/a', 'ConfigMap/b', 'ConfigMap/c')).toEqual(before);
      if (!reason.includes('maxPrunes')) await w.converge(state({}));
    }
  });

  test('an object whose text was deleted or taken out of resources is a stated removal', async () => {
    const w = await sourcesWorld(mode);
    const state = (resources: string[], ...inA: string[]) => ({
      fleet: { maxPrunes: 0 },
      config: [{ path: 'config/prod', namespace: w.ns }],
      manifests: { 'prod/a': inA.map((name) => k.configMap(name)), 'prod/b': [k.configMap('b')] },
      files: { 'config/prod/kustomization.yaml': kustomization({ resources }) },
    });
    await w.converge(state(['a.yaml', 'b.yaml'], 'a', 'deleted'));

    await w.converge(state(['a.yaml'], 'a'));
    expect([await names(w.ns), (await w.fermata('plan', '--base', 'HEAD~1', '--exit-code')).code]).toEqual([
      ['a'],
      3,
    ]);

    expect([(await w.apply(state([], 'a'))).code, await names(w.ns)]).toEqual([1, ['a']]);
  });

  test('what was built while its entry had onRemove: keep stays, though no pass saw that', async () => {
    const w = await sourcesWorld(mode);
    const state = (onRemove: string, ...listed: string[]) => ({
      config: [{ path: 'config/prod', namespace: w.ns, onRemove }],
      manifests: { 'prod/a': listed.map((name) => k.configMap(name)) },
      files: { 'config/prod/kustomization.yaml': kustomization({ resources: ['a.yaml'], namePrefix: 'p-' }) },
    });
    await w.converge(state('uninstall', 'a', 'kept'));
    await w.commit(state('keep', 'a', 'kept'));
    await w.commit(state('uninstall', 'a'));

    await w.converge(state('uninstall', 'a', 'new'));
    await w.converge(state('uninstall', 'a'));

    expect(await names(w.ns)).toEqual(['p-a', 'p-kept']);
  });

  test('merge patches change a release and a config entry, and leave other documents as the chart wrote them', async () => {
    const w = await sourcesWorld(mode);
    const UNTOUCHED =
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rule} # Why.\ndata:\n  rule: >\n    up == 0\n      and x\n';
    const proxy = { spec: { template: { spec: { containers: [{ name: 'proxy', image: 'proxy:2' }] } } } };
    const patches = [
      { target: 'Deployment/api', merge: proxy },
      { target: 'ConfigMap/gone', merge: { $patch: 'delete' } },
      {
        target: 'Deployment',
        selector: { matchLabels: { tier: 'none' } },
        optional: true,
        patch: [{ op: 'remove', path: '/spec' }],
      },
    ];

    await w.converge({
      manifests: {
        plain: [
          k.configMap('a'),
          k.configMap('b', { key: 'value' }, { metadata: { labels: { tier: 'web' } } }),
        ],
      },
      config: [
        w.entry('plain', {
          patches: [
            {
              target: 'cm',
              selector: { matchLabels: { tier: 'web' } },
              merge: { data: { key: null, more: 'no' } },
            },
          ],
        }),
      ],
      releases: [w.release('app', [k.deployment('api'), k.configMap('gone'), UNTOUCHED], { patches })],
    });

    const { containers } = (await w.get('Deployment', 'api')).spec.template.spec;
    expect([containers.length, containers[0].image, await names(w.ns)]).toEqual([
      2,
      'proxy:2',
      ['a', 'b', 'rule'],
    ]);
    expect([(await w.get('ConfigMap', 'a')).data, (await w.get('ConfigMap', 'b')).data]).toEqual([
      { key: 'value' },
      { more: 'no' },
    ]);
    expect(await one.helm(['get', 'manifest', 'app', '--namespace', w.ns])).toContain(UNTOUCHED.trimEnd());
  });
});

test('a plain folder becomes a kustomization with no write', async () => {
  const w = await sourcesWorld();
  const state = (files = {}) => ({
    fleet: { maxPrunes: 0 },
    config: [{ path: 'config/app', namespace: w.ns }],
    manifests: { 'app/a': [k.configMap('a')] },
    files,
  });
  await w.converge(state());
  await w.commit(state({ 'config/app/kustomization.yaml': 'resources: [a.yaml]' }));
  w.proxy.clear();

  expect((await w.fermata('plan', '--base', 'HEAD~1', '--exit-code')).code).toBe(0);
  await w.converge();

  expect(w.writes()).toEqual([]);
});

test("a built entry's CRD and namespace come before the entries that need them", async () => {
  const w = await sourcesWorld();
  const group = `${w.ns}.example.com`;
  await w.converge({
    manifests: {
      'a-user': [{ ...k.widget(group, 'w'), metadata: { name: 'w', namespace: w.ns } }],
      'z/all': [k.widgetCrd(group), k.object('v1', 'Namespace', w.ns)],
    },
    files: { 'config/z/kustomization.yaml': 'resources: [all.yaml]' },
    config: [{ path: 'config/a-user.yaml', wait: false }, { path: 'config/z' }],
  });
  await w.converge();

  expect((await w.ledger()).configs['config:config/a-user.yaml'].needs).toEqual(['config:config/z']);
});

test('an object that several entries list passes between them by priority, and is never made again', async () => {
  const w = await sourcesWorld();
  const state = (...listed: string[]) => ({
    manifests: {
      'base/m': [k.configMap('shared', { from: 'base' })],
      high: [k.configMap('shared', { from: 'high' })],
    },
    files: {
      'config/base/kustomization.yaml': 'resources: [m.yaml]',
      'config/a/kustomization.yaml': 'resources: [../base]',
      'config/b/kustomization.yaml': 'resources: [../base]',
    },
    profiles: Object.fromEntries(
      listed.map((name) => [
        name,
        name === 'high'
          ? { priority: 1, config: [w.entry(name)] }
          : { config: [{ path: `config/${name}`, namespace: w.ns }] },
      ]),
    ),
  });
  await w.converge(state('a', 'b'));
  const uids = await w.uids('ConfigMap/shared');

  for (const [listed, from] of [
    [['a', 'b', 'high'], 'high'],
    [['a', 'b'], 'base'],
    [['b'], 'base'],
  ] as const) {
    await w.converge(state(...listed));
    expect([(await w.get('ConfigMap', 'shared')).data.from, await w.uids('ConfigMap/shared')]).toEqual([
      from,
      uids,
    ]);
    w.emptyCache();
    await w.kustomizeRuns();
    await w.converge();
    expect(await w.kustomizeRuns()).toEqual([]);
  }
  await w.converge(state());
  expect(await names(w.ns)).toEqual([]);
});

test('an object that an entry has left to another is not pruned with that one while it cannot be built', async () => {
  const w = await sourcesWorld();
  const state = (profiles = {}) => ({
    manifests: { 'low/m': [k.configMap('shared')], high: [k.configMap('shared', { from: 'high' })] },
    files: { 'config/low/kustomization.yaml': 'resources: [m.yaml]' },
    profiles: { low: { config: [{ path: 'config/low', namespace: w.ns }] }, ...profiles },
  });
  await w.converge(state({ high: { priority: 1, dependsOn: ['low'], config: [w.entry('high')] } }));
  const uids = await w.uids('ConfigMap/shared');
  w.emptyCache();
  await w.commit(state());

  const { code } = await w.start(['apply'], { FERMATA_KUSTOMIZE: '/no/kustomize' }).done;

  expect([code, await w.uids('ConfigMap/shared')]).toEqual([1, uids]);
  await w.converge();
  expect([(await w.get('ConfigMap', 'shared')).data, await w.uids('ConfigMap/shared')]).toEqual([
    { key: 'value' },
    uids,
  ]);
});
