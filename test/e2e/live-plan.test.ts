import { expect, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, documents } from './harness/world.ts';

test('plan --live reports each kind of finding, and writes nothing', async () => {
  const w = await createWorld();
  await w.plant(k.configMap('named'), k.configMap('unnamed'));
  const feed = (colour: string) => ({
    manifests: { c: [k.configMap('feed', { 'values.yaml': `colour: ${colour}` })] },
    config: [w.entry('c')],
  });
  const fed = w.release('fed', [k.configMap('fed', { colour: '{{ .Values.colour }}' })], {
    valuesFrom: [{ kind: 'ConfigMap', name: 'feed' }],
  });
  await w.converge({
    ...feed('red'),
    releases: [
      fed,
      w.release('stuck', [k.deployment('stuck')]),
      w.release('redone', [k.deployment('redone')]),
      w.release('giver', [k.configMap('moving'), k.claim('data'), k.configMap('dropped')]),
      w.release('leaving', [k.configMap('leaving')], { onRemove: 'block' }),
    ],
  });
  await w.commit({
    ...feed('blue'),
    releases: [
      fed,
      w.release('stuck', [k.deployment('stuck', { app: 'new' })]),
      w.release('redone', [k.deployment('redone', { app: 'new' })], { recreate: ['Deployment'] }),
      w.release('giver'),
      w.release('taker', [k.configMap('moving'), k.configMap('named')], { adopt: ['cm/named'] }),
      w.release('grabber', [k.configMap('unnamed'), k.service('Not_Valid')]),
      w.release('mistyped', [k.object('v1', 'ResourceQuota', 'q', { spec: { hard: { memory: '1GB' } } })]),
      w.release(
        'elsewhere',
        ['a', 'b'].map((name) => k.configMap(name, {}, { metadata: { namespace: `${w.ns}-new` } })),
      ),
      w.release('waiting', [], { requires: ['Secret/licence'] }),
    ],
  });
  w.proxy.clear();

  const { code, json, stderr } = await w.fermata('plan', '--live', '--output', 'json');

  const said = (name: string) => {
    const { warnings, notes } = json.changes.find(({ id }: any) => id === `${w.ns}/${name}`);
    return [...warnings.map(({ level, text }: any) => `${level}: ${text}`), ...notes]
      .join('\n')
      .replaceAll(`${w.ns}/`, '');
  };
  expect(code).toBe(1);
  expect(said('stuck')).toMatch(/^stop: Deployment\/stuck: spec.selector cannot be changed/);
  expect(said('redone')).toBe('danger: recreates Deployment/redone (spec.selector)');
  expect(said('giver')).toMatch(/leaves ConfigMap\/moving to taker/);
  expect(said('giver')).toMatch(/keeps PersistentVolumeClaim\/data/);
  expect(said('taker')).toBe('moves ConfigMap/moving here from giver\nadopts ConfigMap/named');
  expect(said('grabber')).toMatch(
    /^stop: ConfigMap\/unnamed exists and has no owner.*\nstop: Service\/Not_Valid is invalid/,
  );
  expect(said('waiting')).toMatch(/^stop: it requires Secret\/licence/);
  expect(said('leaving')).toMatch(/^stop: not uninstalled: it has onRemove: block/);
  expect(json.changes.find(({ id }: any) => id.endsWith('/fed')).objects[0].fields).toEqual([
    { path: 'data.colour', before: 'red', after: 'blue' },
  ]);
  expect(json.changes.find(({ id }: any) => id.endsWith('/redone')).objects[0].fields).toEqual([
    { path: 'spec.selector.matchLabels.app', before: 'redone', after: 'new' },
    { path: 'spec.template.metadata.labels.app', before: 'redone', after: 'new' },
  ]);
  expect(said('mistyped')).toMatch(/^stop: ResourceQuota\/q is invalid: quantities must match/);
  expect(said('elsewhere')).toMatch(
    /^what goes into Namespace\/\S+-new is unchecked, since that namespace is new$/,
  );
  expect(stderr).not.toMatch(/installing|upgrading|applying/);
  expect(w.proxy.writes()).toEqual([]);
});

test('plan --live names each claim that would go with a namespace', async () => {
  const w = await createWorld();
  const namespace = `${w.ns}-data`;
  const objects = [k.object('v1', 'Namespace', namespace), k.claim('own')];
  await w.converge({ releases: [w.release('app', objects, { allowDelete: ['Namespace'] })] });
  await one.apply(k.merge(k.claim('by-hand'), { metadata: { namespace } }));
  await w.commit({});

  const { stdout } = await w.fermata('plan', '--live');

  expect(stdout).toContain(`deletes PersistentVolumeClaim/${namespace}/by-hand, with its namespace`);
  expect(stdout.match(/keeps PersistentVolumeClaim/g)).toHaveLength(1);
});

test('plan --live on an untouched cluster plans the bootstrap, and finds nothing to do after it', async () => {
  const w = await createWorld();
  const group = `${w.ns}.example.com`;
  await w.commit({
    manifests: { c: [k.widget(group, 'w')] },
    config: [w.entry('c', { after: [`${w.ns}/operator`] })],
    releases: [w.release('operator', [k.widgetCrd(group)])],
  });

  expect((await w.fermata('plan', '--live', '--exit-code')).code).toBe(3);
  expect(w.proxy.writes()).toEqual([]);
  await w.converge();
  expect((await w.fermata('plan', '--live', '--exit-code')).code).toBe(0);
});

test('plan --live lists a suspended release only once a change waits for it', async () => {
  const w = await createWorld();
  const app = (value: string) => ({ releases: [w.release('app', [k.configMap('app', { value })])] });
  const changes = async () => (await w.fermata('plan', '--live', '--output', 'json')).json.changes;
  await w.converge(app('one'));
  await w.fermata('suspend', `${w.ns}/app`);
  expect(await changes()).toEqual([]);

  await w.commit(app('two'));

  expect(await changes()).toMatchObject([
    { action: 'none', summary: 'suspended', notes: ['a change in git waits until it is resumed'] },
  ]);
});

test('plan --live hides a generated password that also stands outside its Secret', async () => {
  const w = await createWorld();
  const objects = [
    k.secret('db', { password: '{{ $p }}' }),
    k.configMap('app', { url: 'db://{{ $p }}@host' }),
  ];
  const text = `{{ $p := printf "canary%s" (randAlpha 12) }}\n${documents(...objects)}`;
  await w.converge({ releases: [w.release('app', [text])] });
  await w.commit({ releases: [w.release('app', [text], { values: { changed: true } })] });

  const { stdout } = await w.fermata('plan', '--live');

  expect(stdout).toContain('db://[redacted]@host');
  expect(stdout).not.toContain('canary');
});
