import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { eventually } from '../../testbed/eventually.ts';
import { one, two } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { document, documents } from '../harness/world.ts';
import { FAILURES, stage, stagedWorld } from './staged-world.ts';

const SOAK = { canary: { soak: '1h' } };

test.each(FAILURES)(
  'a commit that fails on the canary by %s reaches no later stage, and its fix does',
  async (_, objects, policy) => {
    const w = await stagedWorld();
    const good = await w.commit(w.app('good'));
    expect((await w.apply()).code).toBe(0);
    w.prod.clear();

    await w.commit(w.app('bad', objects, { retries: 0, ...policy }));
    for (const command of [['apply'], ['apply', '--cluster', 'two'], ['sweep'], ['status']]) {
      const { code, stage, output } = await w.run(...command);
      expect(code, output).toBe(1);
      expect(stage('canary')).toMatchObject({
        state: 'halted',
        passed: 0,
        reason: expect.stringContaining(`one: ${w.ns}/app`),
      });
      expect(stage('prod')).toMatchObject({
        state: 'waiting',
        commit: good,
        reason: 'stage canary is halted',
      });
    }
    expect(w.prodWrites()).toEqual([]);

    expect((await w.apply(w.app('fixed'))).code).toBe(0);
    expect([await w.values(), await w.prodRevisions()]).toEqual([['fixed', 'fixed'], 2]);
  },
);

test('a held cluster is repaired at its own commit with no revision, and obeys what waits for no stage', async () => {
  const w = await stagedWorld();
  const own = await w.commit({ ...w.app('a'), ...SOAK });
  await w.run('apply', '--skip-stages');
  await w.age();
  await w.apply();
  await w.commit({ ...w.app('b'), ...SOAK });
  await two.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });

  const swept = await w.run('sweep');

  expect([swept.code, await w.values(), await w.prodRevisions()]).toEqual([0, ['b', 'a'], 1]);
  expect(swept.cluster('two')).toMatchObject({ commit: own, items: [{ action: 'repair' }] });
  expect(swept.stage('canary')).toMatchObject({ state: 'soaking', until: expect.any(String) });

  await two.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });
  await w.commit({ ...w.app('b', [], { suspend: true }), ...SOAK });
  expect((await w.run('sweep')).cluster('two')).toMatchObject({
    commit: own,
    items: [{ state: 'suspended' }],
  });
  await w.commit({ ...w.app('b'), ...SOAK, two: { suspend: true } });
  const frozen = await w.run('sweep');
  expect([frozen.cluster('two').status, frozen.stage('prod').frozen]).toEqual(['skipped', ['two']]);
  expect(await w.values()).toEqual(['b', 'by hand']);
});

test('a soak ends with a look at health, and a revert waits for none', async () => {
  const w = await stagedWorld();
  const app = (value: string) => ({ ...w.app(value, [k.deployment('web')], { timeout: '5s' }), ...SOAK });
  await w.apply(app('a'));
  expect(await w.values()).toEqual(['a', undefined]);
  await w.age();
  await w.apply();
  expect(await w.values()).toEqual(['a', 'a']);

  await w.apply(app('b'));
  await one.patch('Deployment', w.ns, 'web', k.deployment('web', { image: 'crash' }));
  await w.age();
  for (const flags of [['--cluster', 'two'], []]) {
    const { code, stage } = await w.run('apply', ...flags);
    expect([code, stage('canary').reason]).toEqual([
      1,
      `one: ${w.ns}/app is unhealthy: Deployment/${w.ns}/web is not ready`,
    ]);
  }
  await w.run('sweep');
  await eventually(async () => (await w.apply()).stage('canary').state === 'soaking');
  await w.age();
  await w.apply();
  expect(await w.values()).toEqual(['b', 'b']);

  const reverted = await w.apply(app('a'));
  expect([reverted.code, await w.values()]).toEqual([0, ['a', 'a']]);
});

test('commits that come faster than the soak do not starve prod, and one for prod alone needs no soak', async () => {
  const w = await stagedWorld();
  await w.apply({ ...w.app('1'), ...SOAK });
  await w.apply({ ...w.app('2'), ...SOAK });
  await w.apply({ ...w.app('3'), ...SOAK });
  expect(await w.values()).toEqual(['1', undefined]);

  await w.age();
  await w.apply({ ...w.app('4'), ...SOAK });
  expect(await w.values()).toEqual(['4', '1']);

  await w.age();
  const extra = {
    clusterSelector: { matchLabels: { env: 'prod' } },
    releases: [w.release('extra', [k.configMap('extra')])],
  };
  const { stage } = await w.apply({ ...w.app('4'), ...SOAK, profiles: { extra } });
  expect([await w.values(), stage('prod').state]).toEqual([['4', '4'], 'up-to-date']);
  expect(await two.get('ConfigMap', w.ns, 'extra')).toBeDefined();
});

test('a release that was removed by mistake, and put back during the soak, is never uninstalled from prod', async () => {
  const w = await stagedWorld();
  const withDb = (value: string) => ({
    releases: [...w.app(value).releases, w.release('db', [k.configMap('db')])],
    ...SOAK,
  });
  await w.apply(withDb('a'), '--skip-stages');
  const { uid } = (await two.get('ConfigMap', w.ns, 'db')).metadata;
  await w.apply({ ...w.app('a'), ...SOAK });
  await w.commit(withDb('b'));

  for (let soak = 0; soak < 2; soak++) await w.age().then(() => w.apply());

  expect([await w.values(), (await two.get('ConfigMap', w.ns, 'db')).metadata.uid]).toEqual([
    ['b', 'b'],
    uid,
  ]);
});

test('--wait-stages stays through a soak, and still tells what the first pass did', async () => {
  const w = await stagedWorld();
  const { code, cluster, output } = await w.apply({ ...w.app('a'), canary: { soak: '3s' } }, '--wait-stages');

  expect([code, await w.values()]).toEqual([0, ['a', 'a']]);
  expect(output).toContain('stage canary is soaking until');
  expect(cluster('one').items).toMatchObject([{ action: 'install' }]);
});

test('a run that waits leaves the clusters alone once another has taken them further', async () => {
  const w = await stagedWorld();
  await w.commit({ ...w.app('old'), canary: { soak: '8s' } });
  const waiting = w.start(['apply', '--wait-stages']);
  await eventually(() => waiting.output().includes('is soaking'));
  waiting.kill('SIGSTOP');
  await w.apply(w.app('new'));
  waiting.kill('SIGCONT');

  expect((await waiting.done).stderr).toContain('Another run has taken one to another commit');
  expect(await w.values()).toEqual(['new', 'new']);
});

test('a suspended release holds the later stages only if the commit changes it', async () => {
  const w = await stagedWorld();
  const state = (value: string, other: string) => ({
    releases: [...w.app(value).releases, w.release('other', [k.configMap('other', { other })])],
  });
  await w.apply(state('a', 'x'));
  await w.fermata('suspend', `${w.ns}/other`, '--cluster', 'one');

  await w.apply(state('b', 'x'));
  expect(await w.values()).toEqual(['b', 'b']);

  const held = await w.apply(state('c', 'y'));
  expect([held.code, await w.values()]).toEqual([0, ['c', 'b']]);
  expect(held.stage('canary')).toMatchObject({
    state: 'held',
    reason: `one: ${w.ns}/other is suspended or overridden`,
  });

  await w.fermata('resume', `${w.ns}/other`, '--cluster', 'one');
  await w.apply();
  expect(await w.values()).toEqual(['c', 'c']);
});

test('a rollback by hand on the canary holds prod, before any pass has seen it', async () => {
  const w = await stagedWorld();
  await w.apply(w.app('a'));
  await w.apply(w.app('b'), '--cluster', 'one');
  await one.helm(['rollback', 'app', '1', '--namespace', w.ns]);

  const { stage } = await w.apply(undefined, '--cluster', 'two');

  expect([stage('canary').state, await w.values()]).toEqual(['held', ['a', 'a']]);
});

test('a batch of one changes one cluster at a time, and a failure halts the rest unless maxFailures allows it', async () => {
  const w = await stagedWorld();
  const all = (rules: object = {}) => ({
    stages: [{ name: 'all', clusterSelector: {}, batch: '50%', ...rules }],
  });
  await w.commit({ ...w.app('a', [k.gated(k.deployment('web'), 'go')]), ...all() });
  const running = w.start(['apply']);
  await eventually(() => w.uids('Deployment/web'));
  expect((await w.run('apply', '--cluster', 'two')).stage('all')).toMatchObject({
    state: 'rolling-out',
    reason: '2 clusters to go, 1 at a time',
  });
  expect(w.prodWrites()).toEqual([]);
  await two.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: w.ns } });
  for (const cluster of [one, two])
    await cluster.apply(k.configMap('go', {}, { metadata: { namespace: w.ns } }));
  expect([(await running.done).code, await w.values()]).toEqual([0, ['a', 'a']]);

  w.prod.clear();
  const bad = w.app('bad', FAILURES[2][1]);
  expect((await w.apply({ ...bad, ...all() })).cluster('two').status).toBe('converged');
  expect((await w.apply({ ...bad, ...all({ maxFailures: 1 }) })).cluster('two').status).toBe('unconverged');
});

test('an unreachable canary halts the rollout, and a stage of frozen clusters holds it', async () => {
  const w = await stagedWorld();
  await w.apply(w.app('a'));
  const lost = documents(document('Cluster', { name: 'lost', labels: { env: 'canary' } }, {}));

  const halted = await w.apply({ ...w.app('b'), files: { 'clusters/lost.yaml': lost } });
  expect([halted.code, halted.stage('canary').state, await w.values()]).toEqual([1, 'halted', ['b', 'a']]);
  await w.apply({ ...w.app('b'), canary: { maxFailures: 1 }, files: { 'clusters/lost.yaml': lost } });
  expect(await w.values()).toEqual(['b', 'b']);

  const held = await w.apply({ ...w.app('c'), cluster: { suspend: true } });
  expect(held.stage('canary').reason).toBe('all its clusters are frozen, so no commit can pass it');
  expect([held.code, await w.values()]).toEqual([0, ['b', 'b']]);
});

test('a manual stage goes to what promote writes and no further, and a revert is not undone by it', async () => {
  const w = await stagedWorld();
  const fleet = (promoted = '') => `# Ask in #platform before you edit this.
apiVersion: fermata/v1
kind: Fleet
metadata: {name: ${w.ns}}
spec:
  rollout:
    stages:
      - {name: canary, clusterSelector: {matchLabels: {env: canary}}}   # first
      - name: prod
        clusterSelector: {}
        manual: true  # by the release manager${promoted && `\n        promoted: ${promoted}`}
`;
  const commit = (value: string, promoted?: string, objects?: object[]) =>
    w.commit({ ...w.app(value, objects), files: { 'fermata.yaml': fleet(promoted) } });
  const promote = async (...flags: string[]) => {
    const { code, stderr } = await w.fermata('promote', 'prod', ...flags);
    return { code, stderr, diff: await w.repo.git('diff', '--stat') };
  };

  const a = await commit('a');
  expect(await promote()).toMatchObject({
    code: 1,
    diff: '',
    stderr: expect.stringContaining('has not passed stage canary'),
  });
  expect((await w.apply()).stage('prod').reason).toBe(
    `${a.slice(0, 7)} needs a promotion: fermata promote prod`,
  );
  const b = await commit('b');
  await w.apply();
  expect((await promote('--ref', 'HEAD~1')).code).toBe(0);
  await w.repo.commit({});
  expect(await w.repo.git('show', 'HEAD:fermata.yaml')).toBe(fleet(a).trimEnd());
  expect([(await w.apply()).code, await w.values()]).toEqual([0, ['b', 'a']]);

  const bad = await commit('bad', b.slice(0, 8), FAILURES[2][1]);
  await w.apply();
  expect(await w.values()).toEqual(['b', 'b']);
  expect((await promote()).stderr).toContain(`fermata promote prod --ref`);
  await commit('c', bad);
  expect((await w.apply()).stage('prod').reason).toMatch(
    /^promoted names \w+, which stage canary has not passed. The newest/,
  );
  expect(await w.values()).toEqual(['c', 'b']);

  await commit('a', b);
  for (const pass of ['apply', 'sweep']) {
    await w.run(pass);
    expect(await w.values()).toEqual(['a', 'a']);
  }
});

test('a promoted commit that is reverted before it arrives stays away, also after the next commit', async () => {
  const w = await stagedWorld();
  await w.apply(w.app('a'));
  const promoted = await w.commit({ ...w.app('b'), prod: { manual: true } });
  await w.apply();

  for (const value of ['a', 'c']) {
    const { stage } = await w.apply({ ...w.app(value), prod: { manual: true, promoted } });
    expect(await w.values()).toEqual([value, 'a']);
    expect(stage('prod').reason).toContain('a revert or --skip-stages has taken two past promoted');
  }
});

test('neither a force push nor a merged branch takes prod back while the canary fails', async () => {
  const w = await stagedWorld();
  await w.apply(w.app('a'));
  await w.repo.git('switch', '--create', 'side');
  for (const value of ['x', 'y', 'z']) await w.commit(w.app(value));
  await w.run('apply', '--cluster', 'one');
  await w.repo.git('switch', 'main');
  await w.apply(w.app('b'));
  const bad = w.app('bad', FAILURES[2][1]);

  await w.repo.git('merge', '--strategy=ours', '--message=Merge', 'side');
  await w.apply(bad);
  expect(await w.values()).toEqual(['b', 'b']);
  await w.repo.git('reset', '--hard', 'side~3');
  await w.apply(bad);
  expect(await w.values()).toEqual(['b', 'b']);

  await w.apply(w.app('fixed'));
  expect(await w.values()).toEqual(['fixed', 'fixed']);
});

test('--wait-stages takes a fix through the soak to a later stage that is halted', async () => {
  const w = await stagedWorld();
  const onProd = (objects: object[]) => ({
    main: w.app('a'),
    extra: { clusterSelector: { matchLabels: { env: 'prod' } }, releases: [w.release('extra', objects)] },
  });
  expect((await w.apply({ profiles: onProd(FAILURES[2][1]) })).stage('prod').state).toBe('halted');

  await w.commit({ profiles: { ...onProd([]), main: w.app('b') }, canary: { soak: '3s' } });

  expect([(await w.run('apply', '--wait-stages')).code, await w.values()]).toEqual([0, ['b', 'b']]);
});

test('a cluster that joins starts at the commit of its stage', async () => {
  const w = await stagedWorld();
  const passed = await w.commit({ ...w.app('a'), files: { 'clusters/two.yaml': null } });
  await w.apply();

  const { cluster } = await w.apply(w.app('bad', FAILURES[2][1]));

  expect([cluster('two').commit, await w.values()]).toEqual([passed, ['a', 'a']]);
});

test('a shallow clone holds a cluster whose commit it lacks, and names fetch-depth', async () => {
  const w = await stagedWorld();
  await w.apply(w.app('a'));
  await w.commit({ ...w.app('b'), ...SOAK });
  const clone = join(w.directory, 'shallow');
  await execa('git', ['clone', '--depth=1', `file://${w.repo.dir}`, clone]);

  const [applied, swept] = [await w.run('apply', '--repo', clone), await w.run('sweep', '--repo', clone)];

  expect([applied.code, swept.code, await w.values()]).toEqual([0, 1, ['b', 'a']]);
  expect(swept.cluster('two').reason).toContain('fetch-depth: 0');
});

test('stages can be added to a fleet whose ledgers have no log of sets', async () => {
  const w = await stagedWorld();
  await w.apply({ ...w.app('a'), stages: [] });
  await w.editLedger((ledger) => delete ledger.sets);

  const early = await w.apply({ ...w.app('b'), stages: [stage('canary')] }, '--cluster', 'two');
  expect([early.code, await w.values()]).toEqual([0, ['a', 'a']]);
  expect([(await w.apply()).stage('others').state, await w.values()]).toEqual(['up-to-date', ['b', 'b']]);
});
