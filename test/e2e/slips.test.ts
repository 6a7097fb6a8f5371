import { describe, expect, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { ROUTES, worldBy } from './harness/routes.ts';
import { document, documents, type World } from './harness/world.ts';

const simple = (w: World, name: string, more?: object) => w.release(name, [k.configMap(name)], more);
const maps = (amount: number) => Array.from({ length: amount }, (_, n) => k.configMap(`map-${n}`));

describe.each(ROUTES)('through %s', (route) => {
  test('a mistyped label prunes nothing, all else goes on, and the hold ends when it is mended or stated', async () => {
    const w = await worldBy(route);
    const state = (tier: string, value: string, config = [w.entry('data')]) => ({
      labels: { tier },
      manifests: { data: maps(11) },
      profiles: { data: { clusterSelector: { matchLabels: { tier: 'data' } }, config } },
      releases: [w.release('app', [k.configMap('app', { value })])],
    });
    await w.settle(state('data', 'a'));
    const slip = await w.commit(state('dta', 'a'));

    for (const value of ['b', 'c']) {
      const held = await w.deliver(state('dta', value));
      expect([held.code, held.item('data').state]).toEqual([1, 'held']);
      expect(held.item('data').reason).toMatch(
        new RegExp(
          `map-0, .* and 6 more: since commit ${slip.slice(0, 7)}, .*tier=data.*tier=dta.* 11 config objects, and maxPrunes is 10.*add config/data.yaml to approvedUninstalls`,
        ),
      );
      expect((await w.get('ConfigMap', 'app')).data.value).toBe(value);
    }
    expect((await w.status()).item('data')).toMatchObject({
      state: 'held',
      reason: expect.stringContaining('maxPrunes'),
      next: expect.stringContaining('fermata plan --live'),
    });
    await w.settle(state('data', 'c'));
    expect((await w.deliver(state('dta', 'c'))).code).toBe(1);
    expect(w.deletes()).toEqual([]);

    await w.settle(state('dta', 'c', []));
    expect(await one.list('ConfigMap', w.ns)).toHaveLength(1);
  });

  test('what a blank file loses is held until it is approved', async () => {
    const w = await worldBy(route);
    const state = {
      manifests: { c: maps(1) },
      config: [w.entry('c')],
      profiles: { apps: { releases: [simple(w, 'app')] } },
    };
    const blank = { ...state, files: { 'profiles/apps.yaml': '', 'config/c.yaml': '\n' } };
    await w.settle(state);

    const held = await w.deliver(blank);
    expect([held.code, w.deletes()]).toEqual([1, []]);
    expect(held.item('app').reason).toContain('profiles/apps.yaml is blank');
    expect(held.item('c').reason).toContain('config/c.yaml is blank');

    await w.settle({ ...blank, fleet: { approvedUninstalls: [`${w.ns}/app`, 'config/c.yaml'] } });
    expect(await one.list('ConfigMap', w.ns)).toEqual([]);
  });

  test('a mistyped selector is counted over clusters that the pass never sees', async () => {
    const w = await worldBy(route);
    const others = Array.from({ length: 99 }, (_, n) =>
      document(
        'Cluster',
        { name: `other-${n}`, labels: { env: 'prod' } },
        { connection: { agent: { tokenSha256: `${n}`.padStart(64, '0') } } },
      ),
    );
    const names = ['a', 'b', 'c'];
    const state = (env: string, fleet = {}) => ({
      fleet,
      labels: { env: 'prod' },
      profiles: {
        apps: { clusterSelector: { matchLabels: { env } }, releases: names.map((name) => simple(w, name)) },
      },
      files: { 'clusters/others.yaml': documents(...others) },
    });
    await w.settle(state('prod'));

    await w.commit(state('prdo'));
    const plan = await w.fermata('plan', '--base', 'HEAD~1', '--no-render', '--exit-code');
    expect([plan.code, plan.stdout]).toEqual([
      1,
      expect.stringMatching(`on ${route === 'an agent' ? 100 : 99} clusters: not removed: .* 300 releases`),
    ]);
    expect(plan.stdout).toMatch(/uninstall .* \(removal held\)/);
    const held = await w.deliver();
    expect([held.code, w.deletes()]).toEqual([1, []]);
    expect(held.item('a').reason).toContain(
      'the fleet would lose 300 releases, and maxFleetUninstalls is 10',
    );

    await w.settle(state('prdo', { approvedUninstalls: names.map((name) => `${w.ns}/${name}`) }));
    expect(await one.list('ConfigMap', w.ns)).toEqual([]);
  });

  test('approving one of the releases that a typo drops lets no other go', async () => {
    const w = await worldBy(route);
    const state = (env: string, ...approved: string[]) => ({
      fleet: { maxUninstalls: 1, approvedUninstalls: approved.map((name) => `${w.ns}/${name}`) },
      labels: { env },
      manifests: { c: maps(1) },
      profiles: {
        apps: {
          clusterSelector: { matchLabels: { env: 'prod' } },
          config: [w.entry('c')],
          releases: [simple(w, 'a'), simple(w, 'b')],
        },
      },
    });
    await w.settle(state('prod'));
    const held = await w.deliver(state('prdo'));
    expect(held.item('c').reason).toMatch(/^not pruned: ConfigMap.*map-0: .* 2 releases/);

    await w.deliver(state('prdo', 'a'));
    const later = await w.deliver({ ...state('prdo'), releases: [w.release('other')] });
    expect([later.code, later.item('b').reason]).toEqual([
      1,
      expect.stringContaining('was to lose 2 releases'),
    ]);
    expect([await w.revisions('a'), await w.revisions('b')]).toEqual([[], ['deployed']]);

    await w.settle(state('prdo', 'b'));
    expect(await one.list('ConfigMap', w.ns)).toEqual([]);
  });

  test('a force push deletes nothing that the dropped commit added, until a new commit approves it', async () => {
    const w = await worldBy(route);
    const state = (amount: number, names: string[], fleet = {}) => ({
      fleet,
      manifests: { c: maps(amount) },
      config: [w.entry('c')],
      releases: names.map((name) => simple(w, name)),
    });
    const approving = { approvedUninstalls: [`${w.ns}/new`, 'config/c.yaml'] };
    await w.settle(state(1, ['old'], approving));
    await w.settle(state(2, ['old', 'new']));

    await w.repo.git('reset', '--hard', 'HEAD~1');
    const older = await w.deliver();
    expect([older.item('new').reason, older.item('c').reason]).toEqual(
      Array(2).fill(expect.stringContaining('is older than commit')),
    );
    const diverged = await w.deliver(state(1, ['old']));
    expect([diverged.code, diverged.item('new').reason]).toEqual([
      1,
      expect.stringContaining('does not descend'),
    ]);
    expect(w.deletes()).toEqual([]);

    await w.settle(state(1, ['old'], approving));
    expect([await w.revisions('new'), await w.get('ConfigMap', 'map-1')]).toEqual([[], undefined]);
    await w.settle(state(1, []));
    expect(await w.revisions('old')).toEqual([]);
  });

  test('onRemove and allowDelete count though they come in one push with the removal', async () => {
    const w = await worldBy(route);
    const state = (keep: object, allow: object) => ({
      manifests: { c: maps(1) },
      config: [w.entry('c', keep)],
      releases: [simple(w, 'kept', keep), w.release('db', [k.claim('data')], { wait: false, ...allow })],
    });
    await w.settle(state({}, {}));
    await w.commit(state({ onRemove: 'keep' }, { allowDelete: ['pvc/data'] }));

    await w.settle({ releases: [] });

    expect([await w.revisions('kept'), await w.revisions('db')]).toEqual([['deployed'], []]);
    await w.uids('ConfigMap/kept', 'ConfigMap/map-0');
    expect(w.deletes().join()).toContain('/persistentvolumeclaims/data');
  });

  test('reverting a takeover lets the release go', async () => {
    const w = await worldBy(route);
    await w.settle({ releases: [] });
    for (const name of ['tried', 'changed'])
      await one.helm([
        'install',
        name,
        `${w.repo.dir}/charts/raw`,
        '--namespace',
        w.ns,
        '--create-namespace',
      ]);
    await w.settle({ releases: [simple(w, 'tried'), simple(w, 'changed')] });
    await w.settle({ releases: [simple(w, 'tried'), w.release('changed')] });

    const reverted = await w.settle({ releases: [] });

    expect([await w.revisions('tried'), await w.revisions('changed')]).toEqual([
      ['superseded', 'deployed'],
      [],
    ]);
    const told = route === 'the hub' ? (await w.serve()).process.output() : reverted.output;
    expect(told).toMatch(new RegExp(`ran before Fermata[^]*helm uninstall tried --namespace ${w.ns}`));
  });

  test('what was let go stays when the ledger is restored, until git lists it again', async () => {
    const w = await worldBy(route);
    const state = (more: object) => ({
      manifests: { c: maps(1) },
      config: [w.entry('c', more)],
      releases: [simple(w, 'db', more)],
    });
    await w.settle(state({}));
    const [first, backup] = [await w.repo.head(), await w.ledger()];
    await w.settle(state({ onRemove: 'keep' }));
    await w.settle({ releases: [] });

    // History is rewritten too, so only the cluster knows of the keep.
    await w.repo.git('reset', '--hard', first);
    await w.editLedger((ledger) => Object.assign(ledger, backup));
    await w.settle({ releases: [w.release('other')] });
    expect([w.deletes(), Object.keys((await w.ledger()).releases)]).toEqual([[], [`${w.ns}/other`]]);

    await w.settle(state({}));
    await w.settle({ releases: [], fleet: { approvedUninstalls: [`${w.ns}/db`] } });
    expect(await one.list('ConfigMap', w.ns)).toEqual([]);
  });
});
