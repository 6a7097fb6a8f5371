import { describe, expect, it } from 'vitest';
import {
  cluster,
  configMap,
  fleet,
  profile,
  profileFor,
  refusalsOf,
  release,
  releases,
  resolveAll,
  withRelease,
  type Files,
} from './harness.ts';

const inProfile = (text: string): Files => ({ 'profiles/p.yaml': text });
const inConfig = (text: string, name = 'a.yaml'): Files => ({
  ...inProfile(profile('p', 'config: [config]')),
  [`config/${name}`]: text,
});

describe('a field of a release', () => {
  it.each([
    ['valueFiles: []', 'valueFiles: is an unknown field. Did you mean valuesFiles?'],
    [
      'drift: {ignore: [{target: a, path: []}]}',
      'drift.ignore[0].path: is an unknown field. Did you mean paths?',
    ],
    [
      'valuesFiles: [{path: a, optional: true, zzz: 1}]',
      'valuesFiles[0].zzz: is an unknown field. Remove it, or check its indentation. The fields here are path, optional.',
    ],
    [
      'valuesFiles: [charts/app/chart.yaml]',
      'valuesFiles[0]: charts/app/chart.yaml does not exist. Did you mean Chart.yaml?',
    ],
    ['wait: "true"', 'wait: must be true or false. Write one of them, without quotes.'],
    ['timeout: 300', 'timeout: is not a duration. Write it like 90s, 5m or 1h30m.'],
    ['onRemove: Keep', 'onRemove: must be uninstall or keep or block. Did you mean keep?'],
    ['dependsOn: cache', 'dependsOn: must be a list. Write it as [a, b], or start each item with a dash.'],
    ['dependsOn: [a/b/c]', 'dependsOn[0]: does not name a release. Write namespace/name, or name.'],
    ['values: [a]', 'values: must be a map. Write it as key: value.'],
    [
      'adopt: [ConfigMap]',
      "adopt[0]: does not name one object. Write Kind/name or Kind/namespace/name, or for many Kind/* or '*'.",
    ],
    [
      'recreate: [Deployment/*]',
      'recreate[0]: is not an object reference. Write Kind, Kind/name or Kind/namespace/name.',
    ],
    ['valuesFrom: [{kind: Secret}]', 'valuesFrom[0].name: is missing. Add it.'],
    [
      'valuesFrom: [{kind: Secret, name: a, targetPath: a..b}]',
      'valuesFrom[0].targetPath: is not a path into the values. Write it like auth.token or hosts[0].name.',
    ],
    [
      'patches: [{target: a, patch: [{op: remove, path: spec.a}]}]',
      'patches[0].patch[0].path: is not a JSON Pointer. Write it like /spec/replicas, with ~1 for a slash.',
    ],
    [
      'patches: [{target: a, patch: [{op: add, path: /a}]}]',
      'patches[0].patch[0]: does not fit its op. Give add, replace and test a value, move and copy a from, and remove neither.',
    ],
  ])('%s refuses the commit', async (fields, problem) => {
    expect(await refusalsOf(withRelease(fields))).toEqual({
      commit: [`profiles/p.yaml:6: spec.releases[0].${problem}`],
    });
  });
});

const remote = (fields: string) =>
  inProfile(profile('p', releases(`{name: a, namespace: a, chart: {${fields}}}`)));

it.each<[string, Files]>([
  ['fermata.yaml: is missing, or holds no Fleet. Point at', { 'fermata.yaml': null }],
  ['fermata.yaml: is missing, or holds no Fleet', { 'fermata.yaml': '# later' }],
  ['fermata.yml: is not read. Rename it to fermata.yaml.', { 'fermata.yaml': null, 'fermata.yml': fleet() }],
  ['Profiles: is not read. Rename it to profiles.', { 'Profiles/p.yaml': profile('p') }],
  ['profiles/p.yaml:2: kind: is a Fleet out of place', inProfile(fleet())],
  [
    'fermata.yaml:5: spec.maxUninstalls: is too small. Use 0 or more.',
    { 'fermata.yaml': fleet('maxUninstalls: -1') },
  ],
  [
    'fermata.yaml:5: spec.registries[0].url: is not an address',
    { 'fermata.yaml': fleet('registries: [{url: "https://a:b@example.com"}]') },
  ],
  [
    'profiles/p.yaml:2: kind: must be Fleet or Cluster or Profile. Did you mean Profile?',
    inProfile(profile('p').replace('Profile', 'profile')),
  ],
  ['profiles/p.yaml:1: apiVersion: must be fermata/v1', inProfile(profile('p').replace('v1', 'v2'))],
  ['profiles/p.yaml:1: must be a map', inProfile('- a')],
  [
    'profiles/p.yaml:7: repeats the key priority of line 6. Keep one',
    inProfile(profile('p', 'priority: 1', 'priority: 2')),
  ],
  [
    'profiles/p.yaml:6: repeats the key apiVersion of line 1. Keep one of them, or put ---',
    inProfile(profile('p') + profile('q')),
  ],
  [
    'profiles/p.yaml:6: is indented with a tab. Indent with spaces.',
    inProfile(`${profile('p')}\tpriority: 1`),
  ],
  [
    'profiles/p.yaml:6: has a key that starts with a non-breaking',
    inProfile(profile('p', '\u00a0priority: 1')),
  ],
  ['profiles/p.yaml:6: opens a [ that is never closed', inProfile(profile('p', 'config: [a', 'priority: 1'))],
  ['profiles/p.yaml:6: opens a " that is never closed', inProfile(profile('p', 'a: "x', 'b: "y"'))],
  [
    'profiles/p.yaml:6: has a ${cluster.…} reference inside [ ] or { } without quotes',
    inProfile(profile('p', 'config: [a/${cluster.name}]')),
  ],
  [
    'profiles/p.yaml:6: holds a merge conflict marker',
    inProfile(`${profile('p')}<<<<<<< HEAD\n  priority: 1\n=======\n`),
  ],
  ['profiles/p.yaml:6: has an alias with no anchor', inProfile(profile('p', 'priority: *high'))],
  ['profiles/p.yaml:1: holds a Markdown code fence', inProfile(`\`\`\`yaml\n${profile('p')}`)],
  [
    'profiles/p.yaml:2: has a non-breaking or invisible space after a colon',
    inProfile(profile('p').replace('kind: ', 'kind:\u00a0')),
  ],
  ['profiles/p.yaml:7: has a | or > on a line of its own', inProfile(profile('p', 'a:', '|', '  x'))],
  ['profiles/p.yaml:7: has an alias that touches its colon', inProfile(profile('p', 'a: &a b', '*a: c'))],
  ['profiles/p.yaml:1: is not valid YAML', inProfile(']')],
  [
    'profiles/p.yaml:2: is not UTF-8 or UTF-16 text',
    { 'profiles/p.yaml': Buffer.from('a: 1\n# café\n', 'latin1') },
  ],
  ['spec.clusterSelector: is missing. Add it; {} selects every cluster.', inProfile(profileFor('', 'p'))],
  [
    'profiles/p.yaml:5: spec.clusterSelector.env: is an unknown field',
    inProfile(profileFor('{env: prod}', 'p')),
  ],
  [
    'spec.clusterSelector.matchExpressions[0]: has values that do not fit',
    inProfile(profileFor('{matchExpressions: [{key: a, operator: In}]}', 'p')),
  ],
  [
    'spec.releases[0].name: is longer than the 53 characters',
    inProfile(profile('p', releases(release('a'.repeat(54))))),
  ],
  [
    'spec.releases[0].name: is not valid as a release name',
    inProfile(profile('p', releases(release('--debug')))),
  ],
  [
    'spec.releases[0].chart.version: is not a version or a range',
    remote('repo: "oci://example.com", name: a, version: latest'),
  ],
  ['spec.releases[0].chart: is incomplete or mixed', remote('repo: "oci://example.com", name: a')],
  [
    'clusters/two.yaml:3: metadata.name: Cluster one is also defined at clusters/one.yaml:1',
    { 'clusters/two.yaml': cluster('one') },
  ],
  [
    'clusters/two.yaml:3: metadata.labels.a: is not a valid label value',
    { 'clusters/two.yaml': cluster('two', 'a: b c') },
  ],
  [
    'clusters/two.yaml:5: spec.connection: is the same as that of cluster one',
    { 'clusters/two.yaml': cluster('two', '', 'connection: {context: one}') },
  ],
  [
    'clusters/two.yaml:5: spec.connection: must name one way',
    { 'clusters/two.yaml': cluster('two', '', 'connection: {context: a, secret: b}') },
  ],
  [
    'clusters/two.yaml:5: spec.previousName: names cluster one, which still exists',
    { 'clusters/two.yaml': cluster('two', '', 'previousName: one') },
  ],
  [
    'clusters/two.yaml:5: spec.engine: must be helm',
    { 'clusters/two.yaml': cluster('two', '', 'engine: argo') },
  ],
  [
    'config/app/kustomization.yaml:1: is a kustomization among plain manifests',
    inConfig('resources: []', 'app/kustomization.yaml'),
  ],
  [
    'chart.digest: is that of one version',
    remote(`repo: "oci://example.com", name: a, version: ^1.0, digest: "sha256:${'a'.repeat(64)}"`),
  ],
  ['chart.git: is not the address of a git repository', remote('git: "https://a:b@example.com/a.git"')],
  [
    'spec.config[0]: is incomplete or mixed',
    inProfile(profile('p', 'config: [{url: "https://example.com/a", ref: main}]')),
  ],
  [
    'patches[0]: must say what to change',
    inProfile(profile('p', releases(release('a', 'patches: [{target: Pod}]')))),
  ],
  [
    'config/a.yaml:1: holds a SOPS value but no sops block',
    inConfig('a: ENC[AES256_GCM,data:eA==,type:str]'),
  ],
])('refuses the commit: %s', async (problem, files) => {
  expect(await refusalsOf(files)).toEqual({ commit: [expect.stringContaining(problem)] });
});

it.each<[string, Files]>([
  ['config/a.yaml:1: is not a Kubernetes object. Give it apiVersion', inConfig('replicas: 1')],
  [
    'config/a.yaml:1: ConfigMap/a has no namespace. Set metadata.namespace',
    inConfig(configMap('a').replace(', namespace: apps', '')),
  ],
  ['config/a.yaml:3: metadata.name: is not a string. Put it in quotes.', inConfig(configMap('no'))],
  ['config/a.yaml:3: metadata.name: is not valid in Kubernetes', inConfig(configMap('a/../b'))],
  [
    'config/a.yaml:6: profile p also defines ConfigMap/apps/a at config/a.yaml:1',
    inConfig(`${configMap('a')}---\n${configMap('a', 'b: c')}`),
  ],
  [
    'config/a.yaml:2: kind: is not valid in Kubernetes. Did you mean ConfigMap?',
    inConfig(configMap('a').replace('Map', 'map')),
  ],
  ['v.yaml:1: is not a map of values', withRelease('valuesFiles: [v.yaml]', { 'v.yaml': '- a' })],
  ['spec.releases[0].timeout: is not a duration', withRelease('timeout: "${cluster.name}"')],
  [
    'spec.releases[0].valuesFiles[0]: prod.yaml does not exist',
    withRelease('valuesFiles: ["${cluster.labels.env}.yaml"]'),
  ],
])('refuses the cluster: %s', async (problem, files) => {
  expect(await refusalsOf(files)).toEqual({ one: [expect.stringContaining(problem)] });
});

it('lets the other clusters go on when one is refused', async () => {
  const { desired, refused } = await resolveAll(
    withRelease('values: {a: "${cluster.vars.zone}"}', {
      'clusters/two.yaml': cluster('two', '', 'vars: {zone: a}'),
    }),
  );
  expect([Object.keys(refused), Object.keys(desired)]).toEqual([['one'], ['two']]);
});

it('refuses a broken profile that no cluster selects', async () => {
  const unselected = profileFor('{matchLabels: {env: none}}', 'p', 'config: [gone]');
  expect(await refusalsOf(inProfile(unselected))).toEqual({
    commit: [expect.stringContaining('gone does not exist')],
  });
});

it('does not quote a file whose syntax is broken', async () => {
  const { commit } = await refusalsOf(inConfig('password: canary: x'));
  expect(commit).toEqual([expect.not.stringContaining('canary')]);
});
