import { expect, test } from 'vitest';
import { newSettingIn } from '../../src/hub/pull/new-settings.ts';
import { chartYaml, cluster, desiredOf, fleet, profile, refusalsOf, type Files } from '../fleet/harness.ts';
import { map } from './harness.ts';

const COMMIT = 'a'.repeat(40);
const DIGEST = `digest: "sha256:${'a'.repeat(64)}"`;
const KEY = `-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=
-----END PUBLIC KEY-----`;
const SIGNED = {
  'fermata.yaml': fleet('registries: [{url: "oci://example.com", cosign: {key: a.pub}}]'),
  'a.pub': KEY,
};
const withChart = (chart: string, more = '') => ({
  'profiles/p.yaml': profile('p', `releases: [{name: a, namespace: a, chart: {${chart}}, ${more}}]`),
});

test.each<[string, Files]>([
  ['is reached over SSH, and Flux would have no key', withChart(`git: "git@example.com:a", ref: ${COMMIT}`)],
  [
    'Flux would write as text',
    withChart('path: charts/app', 'patches: [{target: Pod, merge: {metadata: {labels: {a: null}}}}]'),
  ],
  ['cannot be pinned in Flux', withChart(`repo: "https://example.com", name: a, version: 1.0.0, ${DIGEST}`)],
  [
    'whose signature Flux would not check',
    {
      ...SIGNED,
      ...withChart('path: charts/app'),
      'charts/app/Chart.yaml': chartYaml('app', '{name: b, version: 1.0.0, repository: "oci://example.com"}'),
    },
  ],
])('only under Flux is a chart refused that %s', async (message, files) => {
  expect(await refusalsOf({ ...files, 'clusters/two.yaml': cluster('two', '', 'engine: flux') })).toEqual({
    two: [expect.stringContaining(message)],
  });
});

test.each<[string, Files]>([
  ['takes its chart from git', withChart(`git: "https://example.com/a", ref: ${COMMIT}`)],
  ['digest', withChart(`repo: "oci://example.com", name: a, version: 1.0.0, ${DIGEST}`)],
  [
    'merge and optional',
    withChart('path: charts/app', 'patches: [{target: Pod, optional: true, merge: {}}]'),
  ],
  [
    'has a kustomization',
    {
      'profiles/p.yaml': profile('p', 'config: [a]'),
      'a/kustomization.yaml': 'resources: [a.yaml]',
      'a/a.yaml': map('a'),
    },
  ],
  ['cosign', SIGNED],
  ['an SSH address', { 'fermata.yaml': fleet('registries: [{url: "git@example.com:acme"}]') }],
  ['decommission', { 'clusters/one.yaml': cluster('one', '', 'decommission: true') }],
])("the first release's agent is not given a set with: %s", async (setting, files) => {
  expect(newSettingIn((await desiredOf(files)).set)).toContain(setting);
});

test('a pinned range gives the same set as its exact version, which any agent can take', async () => {
  const lock = 'version: 1\npins: [{chart: a, repo: "oci://example.com", range: ^1, version: 1.2.0}]';
  const setOf = async (version: string) =>
    (
      await desiredOf({
        ...withChart(`repo: "oci://example.com/", name: a, version: ${version}`),
        'fermata.lock': lock,
      })
    ).set;
  expect([await setOf('^1'), newSettingIn(await setOf('^1'))]).toEqual([await setOf('1.2.0'), undefined]);
});
