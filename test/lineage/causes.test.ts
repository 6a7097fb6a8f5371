import { describe, expect, it } from 'vitest';

import {
  cluster,
  configMap,
  fleet,
  profile,
  profileFor,
  release,
  releases,
  type Files,
} from '../fleet/harness.ts';
import { Simulation } from './simulation.ts';

// With limits of 0, every implied removal is held, and its reason tells the cause.

const PROD = '{matchLabels: {env: prod}}';
const apps = (...items: string[]) => profileFor(PROD, 'apps', releases(...items));
const [web, db, regional] = [release('web'), release('db'), release(`'in-\${cluster.labels.region}'`)];
const data = (...paths: string[]) => profileFor(PROD, 'data', `config: [${paths.join(', ')}]`);
const [shared, single, zoned] = ['config/shared', 'config/single.yaml', `'config/\${cluster.vars.zone}'`];
const one = (labels = 'env: prod, region: eu', vars = 'zone: a, suffix: x') => ({
  'clusters/one.yaml': cluster('one', labels, `vars: {${vars}}`),
});
const BASE: Files = {
  ...one(),
  'fermata.yaml': fleet('maxPrunes: 0', 'maxFleetUninstalls: 0'),
  'profiles/apps.yaml': apps(web, db, regional),
  'profiles/staging.yaml': profileFor('{matchLabels: {env: staging}}', 'staging', releases(web, db)),
  'profiles/data.yaml': data(shared, single, zoned),
  'profiles/placeholder.yaml': '',
  'config/shared/two.yaml': `${configMap('first')}---\n${configMap('second')}`,
  'config/shared/named.yaml': configMap(`'of-\${cluster.vars.suffix}'`),
  'config/shared/placeholder.yaml': '',
  'config/single.yaml': configMap('single'),
  'config/a/map.yaml': configMap('zone-a'),
  'config/a/README.md': 'Zone a.',
  'config/b/map.yaml': configMap('zone-b'),
};
const ALL = ['db', 'in-eu', 'web'];
const short = (id: string) => id.split('/').at(-1);

describe.each([
  ['a whole clone', Infinity],
  ['a clone of depth 1', 1],
])('in %s', (_, depth) => {
  async function after(changes: Files) {
    const world = new Simulation();
    world.commit(BASE);
    await world.apply({ depth });
    world.commit(changes);
    const { uninstalled, pruned, held } = (await world.apply({ depth })).one;
    return { gone: [...uninstalled, ...pruned].map(short).sort(), held };
  }

  it.each<[string, Files, string[]]>([
    [
      'a release is taken out, which another profile lists for other clusters',
      { 'profiles/apps.yaml': apps(db, regional) },
      ['web'],
    ],
    [
      'a release with a variable in its name is taken out',
      { 'profiles/apps.yaml': apps(web, db) },
      ['in-eu'],
    ],
    ["a profile's file is deleted", { 'profiles/apps.yaml': null }, ALL],
    ["a profile's file is commented out", { 'profiles/apps.yaml': '# kind: Profile\n' }, ALL],
    [
      'a config entry is taken out',
      { 'profiles/data.yaml': data(single, zoned) },
      ['first', 'of-x', 'second'],
    ],
    ['an object is taken out of a file', { 'config/shared/two.yaml': configMap('first') }, ['second']],
    ['a file is deleted from a folder with more', { 'config/shared/two.yaml': null }, ['first', 'second']],
    ['a config file is commented out', { 'config/single.yaml': '# kind: ConfigMap\n' }, ['single']],
    [
      'an object moves to another file, and the first is left blank',
      { 'config/single.yaml': '', 'config/a/more.yaml': configMap('single') },
      [],
    ],
    [
      'a profile moves to another file, and the first is left blank',
      { 'profiles/apps.yaml': '', 'profiles/new.yaml': BASE['profiles/apps.yaml'] },
      [],
    ],
  ])('it is stated when %s', async (_, changes, gone) => {
    expect(await after(changes)).toEqual({ gone, held: {} });
  });

  const mistyped = (name: string) =>
    profileFor('{matchLabels: {env: prdo}}', name, releases(web, db, regional));
  it.each<[string, Files, string[], string]>([
    [
      'a selector is mistyped',
      { 'profiles/apps.yaml': mistyped('apps') },
      ALL,
      'asks for env=prdo, and the cluster has env=prod',
    ],
    [
      'a profile is renamed, with a mistyped selector',
      { 'profiles/apps.yaml': null, 'profiles/new.yaml': mistyped('new') },
      ALL,
      'profiles? new.* selects? the cluster',
    ],
    [
      'a label is lost',
      one('region: eu'),
      [...ALL, 'first', 'of-x', 'second', 'single', 'zone-a'].sort(),
      'the cluster has no label env',
    ],
    ["a label changes a release's name", one('env: prod, region: ue'), ['in-eu'], 'gives another name'],
    ['a variable changes a path', one(undefined, 'zone: b, suffix: x'), ['zone-a'], 'gives another name'],
    [
      "a variable changes an object's name",
      one(undefined, 'zone: a, suffix: y'),
      ['of-x'],
      'other names in config/shared/named.yaml',
    ],
    [
      'a folder has no manifests left',
      { 'config/a/map.yaml': null },
      ['zone-a'],
      'config/a has no manifests left',
    ],
    [
      'profiles/ is gone',
      Object.fromEntries(
        Object.keys(BASE)
          .filter((path) => path.startsWith('profiles/'))
          .map((path) => [path, null]),
      ),
      [...ALL, 'first', 'of-x', 'second', 'single', 'zone-a'].sort(),
      'profiles/ is gone',
    ],
    ["a profile's file is empty", { 'profiles/apps.yaml': '' }, ALL, 'profiles/apps.yaml is blank'],
    [
      'it has only a byte order mark, white space and a separator',
      { 'profiles/apps.yaml': '\ufeff \r\n---\r\n' },
      ALL,
      'is blank',
    ],
    ['a config file is empty', { 'config/single.yaml': '\n' }, ['single'], 'config/single.yaml is blank'],
    [
      'a file of a folder is empty',
      { 'config/shared/two.yaml': '' },
      ['first', 'second'],
      'two.yaml is blank',
    ],
  ])('it is held when %s', async (_, changes, names, why) => {
    const { gone, held } = await after(changes);
    expect([gone, Object.keys(held).map(short).sort()]).toEqual([[], names]);
    for (const reason of Object.values(held))
      expect(reason).toMatch(new RegExp(`^since commit c2, .*${why}`));
  });
});

describe('over several commits', () => {
  const main = (...items: string[]) => ({ 'profiles/main.yaml': profile('main', releases(...items)) });
  const kept = release('web', 'onRemove: keep');
  async function running() {
    const world = new Simulation();
    const [first, second] = [world.commit(main(db)), world.commit(main(db, web))];
    await world.apply();
    return { world, first, second };
  }

  it.each([Infinity, 1])('a hold lasts, and ends once the removal is stated (depth %s)', async (depth) => {
    const { world } = await running();
    for (const changes of [{ 'profiles/main.yaml': '' }, { 'README.md': 'a' }, { 'README.md': 'b' }]) {
      world.commit(changes);
      expect((await world.apply({ depth })).one.held['apps/web']).toContain(
        'since commit c3, profiles/main.yaml is blank',
      );
    }
    world.commit(main(db));
    expect((await world.apply({ depth })).one).toMatchObject({ uninstalled: ['apps/web'], held: {} });
  });

  it('a keep counts that came and went on a merged branch', async () => {
    const { world, second } = await running();
    world.commit(main(db, kept));
    const branch = world.commit(main(db));
    world.commit(main(db), [world.commit({ 'README.md': 'a' }, [second]), branch]);
    expect((await world.apply()).one.letGo).toEqual(['apps/web']);
  });

  it('a keep counts in a commit that is invalid for another reason', async () => {
    const { world } = await running();
    world.commit({ ...main(db, kept), 'profiles/broken.yaml': '{' });
    world.commit({ ...main(db), 'profiles/broken.yaml': null });
    expect((await world.apply()).one.letGo).toEqual(['apps/web']);
  });

  it('a keep that was lifted again does not count', async () => {
    const { world } = await running();
    for (const items of [[db, kept], [db, web], [db]]) world.commit(main(...items));
    expect((await world.apply()).one.uninstalled).toEqual(['apps/web']);
  });

  it.each([Infinity, 1])('an older commit moves no mark, and loosens no policy (depth %s)', async (depth) => {
    const { world, second } = await running();
    const newest = world.commit(main(db, kept));
    await world.apply();
    await world.apply({ commit: second, depth });
    world.commit(main(), [second]);
    expect((await world.apply({ depth })).one).toMatchObject({
      letGo: ['apps/web'],
      held: { 'apps/db': expect.stringContaining(`commit ${newest}`) },
    });
  });

  it('a shallow clone that skipped commits removes nothing, and the next one can again', async () => {
    const { world } = await running();
    world.commit();
    world.commit(main(db));
    expect((await world.apply({ depth: 1 })).one.held['apps/web']).toContain('fetch-depth: 0');
    world.commit(main());
    expect((await world.apply({ depth: 1 })).one.uninstalled).toEqual(['apps/db']);
    expect((await world.apply()).one.uninstalled).toEqual(['apps/web']);
  });

  it("the fleet's count is that of the commit that dropped the release, whatever came after it", async () => {
    const names = Array.from({ length: 11 }, (_, n) => `c${n}`);
    const clusters = (list: string[]) => ({
      'clusters/one.yaml': list.map((name) => cluster(name, 'env: prod')).join('---\n'),
    });
    const world = new Simulation();
    world.commit({ ...clusters(names), 'profiles/apps.yaml': apps(web) });
    await world.apply();
    world.commit({ 'profiles/apps.yaml': profileFor('{matchLabels: {env: prdo}}', 'apps', releases(web)) });
    world.commit(clusters(['c0']));
    expect((await world.apply()).c0.held['apps/web']).toMatch(/since commit c2, .* lose 11 releases/);
  });
});
