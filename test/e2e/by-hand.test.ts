import { expect, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, type World } from './harness/world.ts';

const kubectl = (w: World, ...args: string[]) => one.kubectl([...args, '--namespace', w.ns]);
const withEnv = (env?: object[], image = 'app:1') =>
  k.deployment('web', {}, { spec: { template: { spec: { containers: [{ name: 'main', image, env }] } } } });
const containerIn = async (w: World) => (await w.get('Deployment', 'web')).spec.template.spec.containers[0];

test.each(['a sweep', 'an upgrade'])('%s undoes edits with which no apply would be valid', async (cure) => {
  const w = await createWorld();
  const env = [{ name: 'NODE', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'spec.nodeName' } } }];
  const state = (image: string) => ({
    manifests: { c: [k.service('web', { ports: [{ name: 'http', port: 80 }], selector: { image } })] },
    config: [w.entry('c')],
    releases: [w.release('app', [withEnv(env, image)])],
  });
  await w.converge(state('one'));
  const uids = await w.uids('Service/web', 'Deployment/web');
  const renumber = [{ op: 'replace', path: '/spec/ports/0/port', value: 8080 }];
  await kubectl(w, 'patch', 'service/web', '--type=json', '--patch', JSON.stringify(renumber));
  await kubectl(w, 'set', 'env', 'deploy/web', 'NODE=typed');

  const { code, output } = await (cure === 'a sweep' ? w.sweep() : w.apply(state('two')));

  expect(code, output).toBe(0);
  expect((await w.get('Service', 'web')).spec.ports).toMatchObject([{ port: 80 }]);
  expect([(await containerIn(w)).env, await w.uids('Service/web', 'Deployment/web')]).toEqual([env, uids]);
  expect((await w.sweep()).items.filter(({ drift }: any) => drift)).toEqual([]);
});

test('a hotfix that is committed and then reverted goes, and an edit that never was stays', async () => {
  const w = await createWorld();
  const state = (isFixed: boolean) => ({
    manifests: { c: [k.configMap('flags', { a: '1', ...(isFixed && { fix: 'on' }) })] },
    config: [w.entry('c')],
    releases: [w.release('app', [withEnv(isFixed ? [{ name: 'FIX', value: 'on' }] : undefined)])],
  });
  await w.converge(state(false));
  await kubectl(w, 'set', 'env', 'deploy/web', 'FIX=on', 'OTHER=on');
  await kubectl(w, 'patch', 'configmap/flags', '--patch', '{"data": {"fix": "on", "other": "on"}}');

  for (const isFixed of [true, false]) await w.converge(state(isFixed));

  expect([(await containerIn(w)).env, (await w.get('ConfigMap', 'flags')).data]).toEqual([
    [{ name: 'OTHER', value: 'on' }],
    { a: '1', other: 'on' },
  ]);
});

test('a release whose namespace was deleted comes back after its config, not with defaults', async () => {
  const w = await createWorld();
  await w.converge({
    manifests: { c: [k.configMap('feed', { 'values.yaml': 'mode: production' })] },
    config: [w.entry('c')],
    releases: [
      w.release('app', [k.configMap('app', { mode: '{{ .Values.mode | default "development" }}' })], {
        valuesFrom: [{ kind: 'ConfigMap', name: 'feed', optional: true }],
      }),
    ],
  });
  await one.kubectl(['delete', 'namespace', w.ns]);

  await w.converge();

  expect((await w.get('ConfigMap', 'app')).data).toEqual({ mode: 'production' });
});

test('a release that was installed by hand outlives the revert of a takeover that failed', async () => {
  const w = await createWorld();
  await w.converge({});
  await w.plant();
  const values = JSON.stringify({ objects: [k.configMap('app')] });
  await one.helm(['install', 'app', `${w.repo.dir}/charts/raw`, '--namespace', w.ns, '--values=-'], {
    input: values,
  });
  const uids = await w.uids('ConfigMap/app');
  const takeover = (image: string) => ({
    releases: [w.release('app', [k.configMap('app'), k.hook(k.job('migrate', image), 'pre-upgrade')])],
  });
  expect((await w.apply(takeover('crash'))).item('app').action).toBe('rollback');

  expect((await w.converge({})).item('app').notes).toEqual([
    'stays in the cluster: taking it over never succeeded',
    `to uninstall it, run helm uninstall app --namespace ${w.ns}`,
  ]);
  expect(await w.uids('ConfigMap/app')).toEqual(uids);

  expect((await w.converge(takeover('task:1'))).item('app').notes[0]).toMatch(/^takes over a release/);
  const approving = { fleet: { approvedUninstalls: [`${w.ns}/app`] } };
  expect((await w.converge(approving)).item('app').action).toBe('uninstall');
});

test('resume does not hide drift from status', async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('app', [k.configMap('app')], { drift: { mode: 'report' } })] });
  await one.delete('ConfigMap', w.ns, 'app');
  await w.sweep();
  await w.fermata('resume', `${w.ns}/app`);
  expect((await w.status()).item('app').state).toBe('drifted');
});
