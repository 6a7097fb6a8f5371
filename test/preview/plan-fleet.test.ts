import { expect, test } from 'vitest';
import { FermataError } from '../../src/errors.ts';
import { isEmpty } from '../../src/plan/plan.ts';
import { isRunning } from '../testbed/is-running.ts';
import { planBetween } from './planning.ts';
import {
  chartFiles,
  clusterFile,
  ECHO,
  fleetFile,
  profileFile,
  release,
  smallFleet,
} from './sample-fleet.ts';

const web = (value: string, more: object = {}) => release('web', { values: { data: { value } }, ...more });

test('helm runs once for each distinct input, and not for a release that does not change', async () => {
  const clusters = Object.assign({}, ...Array.from({ length: 49 }, (_, n) => clusterFile(`c${n}`)));
  const at = (value: string) => ({ ...smallFleet(web(value), release('other')), ...clusters });
  const { plan, renders, change } = await planBetween(at('old'), at('new'));

  expect(plan.changes).toHaveLength(1);
  expect(change.clusters).toHaveLength(50);
  expect(change.objects[0].fields).toEqual([{ path: 'data.value', before: 'old', after: 'new' }]);
  // The old input, the new one, and the new one again to find what is generated.
  expect(renders.map((line) => / -- (\S+)/.exec(line)?.[1])).toEqual(['web', 'web', 'web']);
});

test("a render sees the cluster's recorded version and APIs", async () => {
  const template = `${ECHO.replace(/^data.*/m, '')}data: {seen: "{{ .Values.data.value }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "acme.io/v1" }}"}`;
  const at = (value: string) => ({
    ...smallFleet(web(value)),
    ...clusterFile('two'),
    ...chartFiles('echo', template),
  });
  const { plan } = await planBetween(at('a'), at('b'), {
    capabilitiesOf: async (cluster) =>
      cluster === 'one'
        ? { kubeVersion: 'v1.29.3', apiVersions: ['acme.io/v1'] }
        : { kubeVersion: 'v1.33.0', apiVersions: ['v1'] },
  });
  expect(plan.changes.map(({ clusters, objects }) => [clusters, objects[0].fields[0].after])).toEqual([
    [['one'], 'b 29 true'],
    [['two'], 'b 33 false'],
  ]);
});

test.each([
  ['thousands of CRDs are all seen', 5000, 'b true true'],
  [
    'more than any system can pass are refused by name',
    120_000,
    'more API versions than this system can pass',
  ],
])('of a large cluster, %s', async (_, crds, expected) => {
  const apiVersions = Array.from(
    { length: crds },
    (_, n) => `service${n}.aws.upbound.example/v1beta1/SomeManagedResource`,
  );
  const has = [apiVersions[0], apiVersions.at(-1)].map(
    (name) => `{{ .Capabilities.APIVersions.Has "${name}" }}`,
  );
  const template = `${ECHO.replace(/^data.*/m, '')}data: {seen: "{{ .Values.data.value }} ${has.join(' ')}"}`;
  const at = (value: string) => ({ ...smallFleet(web(value)), ...chartFiles('echo', template) });
  const capabilitiesOf = async () => ({ kubeVersion: 'v1.34.0', apiVersions });
  expect(JSON.stringify((await planBetween(at('a'), at('b'), { capabilitiesOf })).change)).toContain(
    expected,
  );
});

test.each([
  [
    'a handover',
    { ...smallFleet(), ...profileFile('next', { releases: [web('a')] }) },
    'handover',
    'profile main → next, no upgrade',
  ],
  ['a suspension', smallFleet(web('a', { suspend: true })), 'suspend', 'suspend'],
  ['a change of policy', smallFleet(web('a', { timeout: '9m' })), 'settings', 'settings: timeout'],
])('%s is listed without a render', async (_, after, action, summary) => {
  const { change, renders } = await planBetween(smallFleet(web('a')), after);
  expect(change).toMatchObject({ action, summary, warnings: [] });
  expect(renders).toEqual([]);
});

test('one chart that is both removed and added is probably a rename', async () => {
  const { plan } = await planBetween(smallFleet(release('old')), smallFleet(release('new')));
  expect(plan.changes.find(({ id }) => id === 'apps/old')?.warnings).toEqual([
    { level: 'danger', text: 'uninstall' },
    { level: 'caution', text: expect.stringContaining('apps/new is added with the same chart') },
  ]);
});

test.each([
  ['too many uninstalls', { maxUninstalls: 1 }, {}, 'stop', 'maxUninstalls is 1'],
  ['onRemove: block', {}, { onRemove: 'block' }, 'stop', 'it has onRemove: block'],
  [
    'an approved uninstall',
    { maxUninstalls: 0, approvedUninstalls: ['apps/a'] },
    { onRemove: 'block' },
    'danger',
    'uninstall',
  ],
])('the guards are predicted: %s', async (_, spec, policy, level, text) => {
  const before = { ...smallFleet(release('a', policy), release('b')), ...fleetFile(spec) };
  const { change } = await planBetween(
    before,
    { ...smallFleet(), ...fleetFile(spec) },
    { rendering: undefined },
  );
  expect(change.warnings).toEqual([{ level, text: expect.stringContaining(text) }]);
});

test.each([
  [{ maxUninstalls: 50 }, 'maxUninstalls changes from 3 to 50'],
  [{ approvedUninstalls: ['apps/db'] }, 'These uninstalls now pass every guard: apps/db'],
  [
    { registries: [{ url: 'oci://registry.example.com/a', secret: 'login' }] },
    'oci://registry.example.com/a',
  ],
])('a setting of the fleet that changes no cluster is still shown: %j', async (spec, text) => {
  const { plan } = await planBetween(smallFleet(), { ...smallFleet(), ...fleetFile(spec) });
  expect(plan.notices).toEqual([{ clusters: [], text: expect.stringContaining(text) }]);
  expect(isEmpty(plan)).toBe(false);
});

test('an object that passes from a release to config is moved, not deleted', async () => {
  const { plan } = await planBetween(smallFleet(release('web')), {
    ...smallFleet(),
    ...profileFile('main', { config: [{ path: 'web.yaml', namespace: 'apps' }] }),
    'web.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\n',
  });
  expect(
    plan.changes.flatMap(({ objects }) => objects.map(({ change, note }) => `${change} ${note}`)),
  ).toEqual(['moved to config:web.yaml@apps', 'moved from apps/web']);
});

test.each([
  ['the change breaks it', ECHO, 'stop', 'does not render: '],
  ['it never rendered without its cluster', '{{ fail "needs lookup" }}', 'caution', 'no diff: '],
])('a chart that does not render is said, not taken as empty: %s', async (_, old, level, text) => {
  const at = (template: string) => ({ ...smallFleet(release('web')), ...chartFiles('echo', template) });
  const { change } = await planBetween(at(old), at('{{ fail "broken" }}'));
  expect(change).toMatchObject({ objects: [], warnings: [{ level, text: expect.stringContaining(text) }] });
});

test('a chart that never finishes rendering is stopped', async () => {
  const endless =
    '{{ range until 100000 }}{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}{{ end }}';
  const after = { ...smallFleet(release('web')), ...chartFiles('echo', endless) };
  const { change, renders } = await planBetween(smallFleet(), after, { timeout: 1000 });

  expect(change.warnings).toEqual([
    { level: 'stop', text: 'does not render: it did not finish rendering in 1s' },
  ]);
  expect(renders.map((line) => isRunning(Number.parseInt(line)))).toEqual([false]);
});

test('once the time for rendering is up, the rest is listed without a diff', async () => {
  const stop = AbortSignal.abort(new FermataError('out-of-time', 'rendering ran out of time'));
  const { change } = await planBetween(smallFleet(web('a')), smallFleet(web('b')), { stop });
  expect(change).toMatchObject({
    action: 'upgrade',
    warnings: [{ level: 'caution', text: 'no diff: rendering ran out of time' }],
  });
});
