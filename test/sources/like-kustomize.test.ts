import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { usualAliases } from '../../src/fleet/object-ref.ts';
import { keyOf } from '../../src/fleet/objects.ts';
import { createToolbox } from '../../src/pass/toolbox.ts';
import { objectsOf } from '../../src/plan/manifest.ts';
import { applyPatches } from '../../src/plan/patches.ts';
import { Redactor } from '../../src/redactor.ts';
import { folderOf, temporaryFolder } from '../charts/harness.ts';
import { desiredOf, profile } from '../fleet/harness.ts';
import { ensureTools } from '../testbed/tools.ts';
import { map } from './harness.ts';

const { kustomize } = await ensureTools(['kustomize']);
const { signal } = new AbortController();
const toolbox = () =>
  createToolbox({
    env: { PATH: process.env.PATH, FERMATA_KUSTOMIZE: kustomize },
    cacheDir: temporaryFolder(),
    secrets: { read: async () => '' },
  });
const byKey = (objects: any[]) => Object.fromEntries(objects.map((object) => [keyOf(object), object]));

/** As Flux runs it, which lets a kustomization name a file outside its folder. */
async function realBuild(files: Record<string, string | Uint8Array>, folder: string) {
  const args = ['build', '--load-restrictor=LoadRestrictionsNone', join(await folderOf(files), folder)];
  return byKey(objectsOf((await execa(kustomize, args, { stripFinalNewline: false })).stdout));
}

const WEB = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: apps, labels: {tier: web}}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {rule: "a\\n  b\\n", octal: "0644", flag: "yes", empty: ""}}
    spec:
      tolerations: [{key: a}]
      containers:
        - name: web
          image: web:1
          args: [one, two]
          envFrom: [{configMapRef: {name: settings}}]
          env: [{name: A, value: "1"}, {name: B, value: "2"}]
          ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]
        - {name: proxy, image: "proxy:1"}
`;
const BASE = { 'base/kustomization.yaml': 'resources: [web.yaml]\n', 'base/web.yaml': WEB };
const REPLICAS =
  'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: apps}\nspec: {replicas: 5}\n';
const overlay = (text: string, files = {}) => ({
  ...BASE,
  'prod/kustomization.yaml': `resources: [../base]\n${text}`,
  ...files,
});
const indented = (text: string) => text.replace(/^/gm, '    ');

test.each<[string, Record<string, string | Uint8Array>]>([
  [
    'names, namespace and labels',
    overlay(
      'namePrefix: p-\nnameSuffix: -s\nnamespace: shop\ncommonLabels: {a: b}\ncommonAnnotations: {c: "no"}',
    ),
  ],
  [
    'images and replicas',
    overlay('images: [{name: web, newName: r/web, newTag: "1.10"}]\nreplicas: [{name: web, count: 2}]'),
  ],
  [
    'a patch in a file, and one in line',
    overlay(
      'patches:\n- path: p.yaml\n- target: {kind: Deployment}\n  patch: |\n    - {op: add, path: /spec/paused, value: true}',
      { 'prod/p.yaml': REPLICAS },
    ),
  ],
  [
    'the older fields',
    {
      ...BASE,
      'prod/Kustomization': `bases: [../base/]\npatchesStrategicMerge:\n- |\n${indented(REPLICAS)}\npatchesJson6902: [{path: j.json, target: {group: apps, version: v1, kind: Deployment, name: web}}]`,
      'prod/j.json': '[{"op": "remove", "path": "/metadata/labels"}]',
    },
  ],
  [
    'generators, with their hashes and the references to them',
    overlay(
      'namespace: apps\nconfigMapGenerator: [{name: settings, literals: [a=b], envs: [a.env], files: [app.conf, renamed=dir/b.bin, ../shared.txt]}]\nsecretGenerator: [{name: key, files: [app.conf], type: Opaque}]',
      {
        'prod/a.env': '# c\r\nX=1\r\nY=a=b\r\n',
        'prod/app.conf': 'one\r\n  two\n\n'.repeat(20),
        'prod/dir/b.bin': Buffer.from([0, 255, 254]),
        'shared.txt': 'Grüße',
      },
    ),
  ],
  [
    'a component that patches and generates',
    overlay('components: [../parts/ha]', {
      'parts/ha/kustomization.yml':
        'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [m.yaml]\npatches: [{path: p.yaml}]',
      'parts/ha/m.yaml': map('ha'),
      'parts/ha/p.yaml': REPLICAS,
    }),
  ],
  [
    'one base used twice',
    {
      ...BASE,
      'prod/kustomization.yaml': 'resources: [a, ./b]',
      'prod/a/kustomization.yaml': 'resources: [../../base]\nnamePrefix: a-',
      'prod/b/kustomization.yaml': 'resources: [../../base]\nnamePrefix: b-',
    },
  ],
  [
    'files outside its folder',
    {
      ...BASE,
      'prod/kustomization.yaml': 'resources: [../base/web.yaml]\npatches: [{path: ../p.yaml}]',
      'p.yaml': REPLICAS,
    },
  ],
  [
    'replacements, in line and in a file',
    {
      ...overlay(
        'configMapGenerator: [{name: c, namespace: apps, literals: [image=web:9]}]\nreplacements: [{path: r.yaml}]',
      ),
      'prod/r.yaml':
        'source: {kind: ConfigMap, fieldPath: data.image}\ntargets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.containers.0.image]}]',
    },
  ],
  [
    'its own transformers and generators: in a file, in line and in a folder',
    overlay(
      'transformers:\n- t.yaml\n- ../labels\ngenerators:\n- |\n  apiVersion: builtin\n  kind: ConfigMapGenerator\n  metadata: {name: g, namespace: apps}\n  files: [g.txt]',
      {
        'prod/t.yaml': 'apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npath: p.yaml',
        'prod/p.yaml': REPLICAS,
        'prod/g.txt': 'text',
        'labels/kustomization.yaml': 'resources: [l.yaml]',
        'labels/l.yaml':
          'apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {a: b}\nfieldSpecs: [{path: metadata/labels, create: true}]',
      },
    ),
  ],
  [
    'settings for a custom kind',
    {
      'prod/kustomization.yaml':
        'resources: [w.yaml]\nconfigurations: [names.yaml]\nsecretGenerator: [{name: s, namespace: apps, literals: [a=b]}]',
      'prod/w.yaml':
        'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, namespace: apps}\nspec: {secret: s, big: 9007199254740993, on: "off"}',
      'prod/names.yaml': 'nameReference: [{kind: Secret, fieldSpecs: [{kind: Widget, path: spec/secret}]}]',
    },
  ],
  [
    'anchors, and a field in capitals',
    {
      ...BASE,
      'prod/kustomization.yaml': 'Resources: [../base]\ncommonLabels: &l {a: b}\ncommonAnnotations: *l',
    },
  ],
  ['origin annotations', overlay('buildMetadata: [originAnnotations]')],
  [
    'a folder that looks like an address',
    {
      'prod/kustomization.yaml': 'resources: [./github.com/a/b]',
      'prod/github.com/a/b/kustomization.yaml': 'resources: [m.yaml]',
      'prod/github.com/a/b/m.yaml': map('m'),
    },
  ],
])('an overlay with %s gives what kustomize build gives', async (_, files) => {
  const desired = await desiredOf({ ...files, 'profiles/p.yaml': profile('p', 'config: [prod]') });
  const request = { registries: [], redactor: new Redactor(), signal };

  const { objects } = await toolbox().configs.contentOf(desired, desired.set.configs[0], request);

  expect(objects.length).toBeGreaterThan(0);
  expect(byKey([...objects])).toEqual(await realBuild(files, 'prod'));
});

describe('a merge patch', () => {
  const WIDGET =
    'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {list: [{name: a, x: 1}], big: 9007199254740993, f: 1.5}\n';
  const ALL = [
    WEB,
    WEB.replace('name: web, namespace', 'name: db, namespace').replace('tier: web', 'tier: db'),
    WIDGET,
  ].join('---\n');
  const pod = (spec: object) => ({ spec: { template: { spec } } });
  const web = (container: object) => pod({ containers: [{ name: 'web', ...container }] });
  const patchedBy = async (...patches: any[]) =>
    applyPatches(objectsOf(ALL), patches, usualAliases, toolbox().kustomize.merging(signal));

  test.each<[string, object, string?, string?]>([
    ['changes one container by its name', pod({ containers: [{ name: 'proxy', image: 'proxy:2' }] })],
    ['adds a container', pod({ containers: [{ name: 'new', image: 'new:1' }] })],
    ['deletes a container', pod({ containers: [{ name: 'proxy', $patch: 'delete' }] })],
    [
      'merges env, and replaces args',
      web({
        env: [
          { name: 'B', value: 'no' },
          { name: 'C', value: '010' },
        ],
        args: ['three'],
      }),
    ],
    [
      'merges ports by number and protocol',
      web({ ports: [{ containerPort: 53, protocol: 'UDP', name: 'dns' }] }),
    ],
    ['replaces a list that has no key', pod({ tolerations: [{ key: 'b' }] })],
    [
      'replaces a list as a whole',
      pod({ containers: [{ $patch: 'replace' }, { name: 'only', image: 'only:1' }] }),
    ],
    ['replaces a map as a whole', { spec: { selector: { $patch: 'replace', matchLabels: { a: 'b' } } } }],
    ['removes a field with null', { spec: { replicas: null } }],
    ['changes no name', { metadata: { name: 'other', annotations: { text: 'two\n lines\n' } } }],
    ['deletes the object', { $patch: 'delete' }],
    ['reaches only what its selector picks', { spec: { replicas: 7 } }, 'Deployment', 'db'],
    ['replaces the list of a custom kind', { spec: { list: [{ name: 'b' }] } }, 'Widget'],
  ])('%s, as in Kustomize', async (_, merge: any, kind = 'Deployment', tier) => {
    const patch = JSON.stringify({
      apiVersion: 'any/v1',
      kind,
      ...merge,
      metadata: { name: 'any', ...merge.metadata },
    });
    const patches = [{ target: { kind, labelSelector: tier && `tier=${tier}` }, patch }];
    const real = await realBuild(
      { 'all.yaml': ALL, 'kustomization.yaml': JSON.stringify({ resources: ['all.yaml'], patches }) },
      '.',
    );

    const patched = await patchedBy({ target: kind, merge, selector: tier && { matchLabels: { tier } } });

    expect(byKey(patched.filter(Boolean))).toEqual(real);
    expect(real).not.toEqual(byKey(objectsOf(ALL)));
  });

  test('leaves all else as it was, and reaches two objects of one name', async () => {
    const [object] = objectsOf(WEB);
    const twins = [object, { ...object, spec: { ...(object.spec as object), paused: true } }];

    const merged = await toolbox().kustomize.merging(signal)(twins, { spec: { replicas: 2 } });

    expect(merged).toEqual(twins.map((one) => ({ ...one, spec: { ...(one.spec as object), replicas: 2 } })));
  });

  test('removes a label with null, as Kustomize does with a patch that names its object', async () => {
    const [patched] = await patchedBy({
      target: 'Deployment/web',
      merge: { metadata: { labels: { tier: null, other: 'a' } } },
    });
    expect(patched?.metadata.labels).toEqual({ other: 'a' });
  });

  test.each<[string, object]>([
    ['spec.template.spec.containers[0]', pod({ containers: [{ image: 'no-name' }] })],
    ['spec.template.spec.containers[0]', web({ env: [{ nmae: 'C', value: 'x' }] })],
    ['spec.template.spec.containers[0]', web({ ports: [{ containerPort: 53, name: 'no-protocol' }] })],
    ['the object itself', { metadata: { annotations: { 'config.kubernetes.io/local-config': 'true' } } }],
  ])('that would silently lose %s is an error: %#', async (lost, merge) => {
    await expect(patchedBy({ target: 'Deployment/web', merge })).rejects.toThrow(`would lose ${lost}`);
  });

  test('that matches nothing is an error, unless it is optional', async () => {
    const patch = {
      target: 'Deployment',
      selector: { matchLabels: { tier: 'none' } },
      merge: { spec: { replicas: 2 } },
    };
    await expect(patchedBy(patch)).rejects.toMatchObject({
      hint: expect.stringContaining('the labels of its selector'),
    });
    expect(await patchedBy({ ...patch, optional: true })).toEqual(objectsOf(ALL));
  });
});
