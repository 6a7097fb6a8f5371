import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { one, two } from '../testbed/shared-clusters.ts';
import { ensureTools } from '../testbed/tools.ts';
import { configMap } from './harness/objects.ts';
import { createWorld, document, documents } from './harness/world.ts';

test('a broken commit gets one report with each file and line, and no request', async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('app', [configMap('app')])] });
  w.proxy.clear();
  await w.commit({
    releases: [
      w.release('x'.repeat(54)),
      w.release('typo', [], { valuesFile: [] }),
      w.release('lost', [], { valuesFiles: ['values/none.yaml'] }),
    ],
    files: { 'profiles/broken.yaml': 'kind: Profile\nmetadata: {name: [\n' },
  });

  const { code, stderr } = await w.fermata('apply');

  expect(code).toBe(2);
  for (const expected of [
    /profiles\/broken.yaml:\d+/,
    /main.yaml:\d+: .*53 characters/,
    /Did you mean valuesFiles/,
    /values\/none.yaml does not exist/,
  ]) {
    expect(stderr).toMatch(expected);
  }
  expect(w.proxy.requests).toEqual([]);
});

test('an error of one cluster refuses it alone', async () => {
  const w = await createWorld();
  await writeFile(join(w.directory, 'kubeconfig'), kubeconfigOf({ one: w.proxy, two }));
  await w.commit({
    releases: [w.release('app', [configMap('app', { zone: '${cluster.vars.zone}' })])],
    files: { 'clusters/two.yaml': documents(document('Cluster', { name: 'two' }, { vars: { zone: 'b' } })) },
  });

  const { code, json } = await w.fermata('apply', '--output', 'json');

  expect(code).toBe(2);
  expect(json.problems).toMatchObject([{ file: 'profiles/main.yaml', clusters: ['one'] }]);
  expect(w.proxy.requests).toEqual([]);
  expect((await two.get('ConfigMap', w.ns, 'app')).data.zone).toBe('b');
});

test("a context that leads to another cluster's ledger is refused, unless the cluster was renamed", async () => {
  const w = await createWorld();
  const releases = [w.release('app', [configMap('app')])];
  await w.converge({ releases });
  const renamed = (spec: object) => ({
    releases,
    files: {
      'clusters/one.yaml': documents(
        document('Cluster', { name: 'uno' }, { connection: { context: 'one' }, ...spec }),
      ),
    },
  });
  w.proxy.clear();

  const refused = await w.apply({ ...renamed({}), releases: [] });
  expect(refused).toMatchObject({
    code: 1,
    status: 'error',
    reason: expect.stringMatching(/ledger is that of one.*previousName: one/),
  });
  expect(w.proxy.writes()).toEqual([]);

  await w.converge(renamed({ previousName: 'one' }));
  expect((await w.ledger()).cluster).toBe('uno');
  expect(await w.revisions('app')).toEqual(['deployed']);
});

test.each([
  ['missing', async () => '/nowhere/helm', /cannot be run.*Install Helm 4/],
  ['too old', async () => (await ensureTools(['helm3'])).helm3, /v3\..*needs Helm 4.*Install Helm 4/],
])('a helm that is %s says how to install it, before any config is written', async (_, program, message) => {
  const w = await createWorld();
  await w.commit({
    manifests: { c: [configMap('c')] },
    config: [w.entry('c')],
    releases: [w.release('app')],
  });

  const { code, stdout } = await w.start(['apply'], { FERMATA_HELM: await program() }).done;

  expect([code, stdout]).toEqual([1, expect.stringMatching(message)]);
  expect(w.writes().filter((write) => write !== 'POST /api/v1/namespaces')).toEqual([]);
});

test.each([
  ['damaged', Buffer.from('not gzip'), /is damaged.*delete that Secret/],
  ['from a later release', gzipSync('{"version": 3}'), /format 3.*Upgrade Fermata/],
])('a ledger that is %s deletes nothing, and deleting it recovers', async (_, content, message) => {
  const w = await createWorld();
  const state = {
    manifests: { c: [configMap('c')] },
    config: [w.entry('c')],
    releases: [w.release('app', [configMap('app')])],
  };
  await w.converge(state);
  const uids = await w.uids('ConfigMap/c', 'ConfigMap/app');
  await one.patch('Secret', 'fermata-system', `ledger-${w.ns}`, {
    data: { ledger: content.toString('base64') },
  });
  w.proxy.clear();

  expect((await w.apply({})).reason).toMatch(message);
  expect(w.proxy.writes()).toEqual([]);

  await one.delete('Secret', 'fermata-system', `ledger-${w.ns}`);
  await w.converge(state);
  expect(await w.uids('ConfigMap/c', 'ConfigMap/app')).toEqual(uids);
});

test("a list of Helm's records that fails is an error, not an empty cluster", async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('app', [configMap('app')])] });
  w.proxy.intercept(({ query }) =>
    query.labelSelector === 'owner=helm' ? { status: 200, body: '<html>' } : undefined,
  );
  w.proxy.clear();

  expect((await w.apply({})).status).toBe('error');
  expect(w.writes()).toEqual([]);
  expect(Object.keys((await w.ledger()).releases)).toEqual([`${w.ns}/app`]);
});

test('a release of another fleet is blocked, until that fleet lets it go', async () => {
  const [theirs, w] = await Promise.all([createWorld(), createWorld()]);
  const app = theirs.release('app', [configMap('app')], { onRemove: 'keep' });
  await theirs.converge({ releases: [app] });

  const blocked = await w.apply({ releases: [app] });
  expect(blocked.item(`${theirs.ns}/app`)).toMatchObject({
    state: 'blocked',
    reason: expect.stringContaining(`fleet ${theirs.ns}`),
  });

  await theirs.converge({});
  await w.converge();
  expect(await one.helmHistory(theirs.ns, 'app')).toMatchObject([{ labels: { 'fermata/fleet': w.ns } }]);
});
