import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startChartRepository } from '../charts/chart-repository.ts';
import { chartFiles, writeFolder } from '../charts/charts.ts';
import { ACCOUNT, closing, folderOf } from '../charts/harness.ts';
import { one } from '../testbed/shared-clusters.ts';
import { ensureTools } from '../testbed/tools.ts';
import { kubeconfig } from './harness/kubeconfigs.ts';
import * as k from './harness/objects.ts';
import { withSops } from './harness/sops.ts';
import { createWorld, type World } from './harness/world.ts';
import type { Env } from './harness/command.ts';

const RBAC = 'rbac.authorization.k8s.io';

async function doctor(w: World, env: Env = {}) {
  const { json, code, stdout } = await w.start(['doctor', '--output', 'json'], env).done;
  const lines = json.checks.map(({ status, type, subject }) => `${status} ${type} ${subject}`);
  return { ...json, code, stdout, lines, failures: json.checks.filter(({ status }) => status === 'failed') };
}

/** A fleet with a private chart and an encrypted file, and all that it needs. */
async function fullFleet() {
  const w = await createWorld();
  const [encrypt, host] = [await withSops(w), await closing(startChartRepository({ auth: ACCOUNT }))];
  await host.publish(await folderOf(chartFiles('app')));
  await writeFolder(w.directory, { 'secrets/login': JSON.stringify(ACCOUNT) });
  await w.commit({
    fleet: { registries: [{ url: host.url, secret: 'login', plainHttp: true }] },
    files: { 'values/app.yaml': await encrypt('password: canary-value\n') },
    releases: [
      w.release('app', [], {
        chart: { repo: host.url, name: 'app', version: '1.0.0' },
        valuesFiles: ['values/app.yaml'],
      }),
    ],
  });
  return { w, host };
}

test('where all is well it says so, and has written nothing', async () => {
  const { w, host } = await fullFleet();
  const files = () => readdir(w.directory, { recursive: true });
  const before = await files();

  const { code, ok, lines, checks, stdout } = await doctor(w);

  expect([code, ok, lines]).toEqual([
    0,
    true,
    [
      'ok program node',
      'ok program helm',
      'ok program sops',
      'ok cluster one',
      `ok registry ${host.url}`,
      'ok sops keys',
      'skipped forge GitHub',
    ],
  ]);
  expect(checks[3]).toMatchObject({ user: { username: 'admin' }, missingRights: [] });
  expect(stdout).not.toContain('canary');
  expect(w.proxy.writes().filter(({ path }) => !/\/selfsubject(access)?reviews$/.test(path))).toEqual([]);
  expect(await files()).toEqual(before);
});

test('each thing that is wrong is a line of its own with its fix, though the chart is in the cache', async () => {
  const { w, host } = await fullFleet();
  await w.converge();
  await writeFolder(w.directory, {
    'secrets/login': 'deploy:canary-wrong',
    kubeconfig: kubeconfig({}, { token: 'revoked' }),
  });
  const env = { FERMATA_HELM: (await ensureTools(['helm3'])).helm3, SOPS_AGE_KEY_FILE: undefined };

  const { code, failures, stdout } = await doctor(w, env);

  expect([code, failures.map(({ subject, fix }) => [subject, fix])]).toEqual([
    1,
    [
      ['helm', expect.stringContaining('Install Helm')],
      ['one', expect.stringContaining('credentials')],
      [host.url, expect.stringContaining('secret login')],
      ['values/app.yaml', expect.stringContaining('SOPS_AGE_KEY')],
    ],
  ]);
  expect(stdout).not.toContain('canary');
  const text = (await w.start(['doctor'], env).done).stdout;
  for (const { fix } of failures) expect(text).toContain(`\n    ${fix}\n`);
  expect(text).toMatch(/4 of 7 checks failed\.$/);
});

test('the rights that it finds missing are enough for an install, an upgrade, a sweep and an uninstall', async () => {
  const w = await createWorld();
  const state = (image: string) => ({
    manifests: { settings: [k.object('v1', 'ServiceAccount', 'robot')] },
    config: [w.entry('settings')],
    releases: [w.release('app', [k.deployment('app', { image })])],
  });
  await w.commit(state('app:1'));
  await writeFile(join(w.directory, 'kubeconfig'), kubeconfig({}, { token: one.token, as: w.ns }));

  const [{ missingRights, message }] = (await doctor(w)).failures;
  expect(message).toContain(`as ${w.ns}, who may not:\n`);
  expect(message).toContain(`\nget, list, create, update, patch, delete on deployments.apps in ${w.ns}`);

  await w.plant();
  await one.apply(k.object('v1', 'Namespace', 'fermata-system'));
  for (const namespace of new Set<string | undefined>(missingRights.map((right) => right.namespace))) {
    const [kind, metadata] = [namespace ? 'Role' : 'ClusterRole', { namespace }];
    const rules = missingRights
      .filter((right) => right.namespace === namespace)
      .map(({ verb, group, resource }) => ({ verbs: [verb], apiGroups: [group], resources: [resource] }));
    const binding = {
      roleRef: { apiGroup: RBAC, kind, name: w.ns },
      subjects: [{ apiGroup: RBAC, kind: 'User', name: w.ns }],
    };
    await one.apply(k.object(`${RBAC}/v1`, kind, w.ns, { metadata, rules }));
    await one.apply(k.object(`${RBAC}/v1`, `${kind}Binding`, w.ns, { metadata, ...binding }));
  }
  expect((await doctor(w)).failures).toEqual([]);

  await w.converge();
  await w.converge(state('app:2'));
  await one.delete('ServiceAccount', w.ns, 'robot');
  expect((await w.sweep()).item('settings').action).toBe('repair');
  expect((await w.converge({ releases: [] })).item('app').action).toBe('uninstall');
});

test('variables that do not do what they seem to are named', async () => {
  const w = await createWorld();
  await w.commit({ releases: [w.release('app')] });
  const file = join(w.directory, 'kubeconfig');
  const env = { FERMATA_CACHE_DIR: join(file, 'cache'), SSL_CERT_FILE: file, HELM_KUBEASUSER: 'bob' };

  const { lines } = await doctor(w, env);

  expect(lines.filter((line) => line.includes(' variable '))).toEqual([
    'failed variable FERMATA_CACHE_DIR',
    'skipped variable HELM_KUBEASUSER',
    'failed variable SSL_CERT_FILE',
  ]);
  expect((await w.start(['apply'], env).done).stdout).toContain('Set FERMATA_CACHE_DIR');
});

test('a context that leads to another cluster of the fleet is found', async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('app')] });
  const cluster = await readFile(join(w.repo.dir, 'clusters/one.yaml'), 'utf8');
  await w.repo.write({
    'clusters/one.yaml': cluster
      .replace('"one"', '"two"')
      .replace('"spec": {', '"spec": {"connection": {"context": "one"}'),
  });

  expect((await doctor(w)).failures).toMatchObject([
    { subject: 'two', message: expect.stringContaining('ledger is that of one') },
  ]);
});

test('a cluster in pull mode is left to its agent, and an invalid repository exits with 2', async () => {
  const w = await createWorld('pull');
  await w.commit({ releases: [w.release('app')] });
  expect(await doctor(w, { KUBECONFIG: '/dev/null' })).toMatchObject({
    code: 0,
    lines: expect.arrayContaining(['skipped cluster one']),
  });

  await w.repo.write({ 'profiles/main.yaml': 'kind: [' });
  expect((await w.fermata('doctor')).code).toBe(2);
});
