import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { AGENT_TOKEN, createWorld, type World } from './harness/world.ts';

const simple = (w: World, name: string) => w.release(name, [k.configMap(name)]);
const maps = Array.from({ length: 12 }, (_, n) => k.configMap(`map-${n}`));
const deletes = (w: World) => w.writes().filter((write) => write.startsWith('DELETE'));

/** Clones the branch as it is now, and gives a function that applies that clone. */
async function cloneOf(w: World, ...flags: string[]) {
  const dir = join(w.directory, `clone-${await w.repo.head()}`);
  await w.repo.git('clone', '--quiet', ...flags, `file://${w.repo.dir}`, dir);
  return async (...more: string[]) =>
    w.resultOf(await w.fermata('apply', '--repo', dir, '--output', 'json', ...more));
}

test.each([[[]], [['--depth=1']]])(
  'a clone %j that is two commits behind deletes nothing, unless it is told to',
  async (flags) => {
    const w = await createWorld();
    const state = (amount: number, ...names: string[]) => ({
      manifests: { c: maps.slice(0, amount) },
      config: [w.entry('c')],
      releases: names.map((name) => simple(w, name)),
    });
    await w.converge(state(1, 'a'));
    const stale = await cloneOf(w, ...flags);
    await w.commit(state(2, 'a'));
    await w.converge(state(2, 'a', 'b'));

    for (const { code, item } of [await stale(), await stale()])
      expect([code, item('b').reason, item('c').state]).toEqual([
        1,
        expect.stringContaining('is older than commit'),
        'held',
      ]);
    await w.converge();
    expect([deletes(w), await w.revisions('b')]).toEqual([[], ['deployed']]);

    expect((await stale('--allow-uninstalls')).code).toBe(0);
    expect(await w.revisions('b')).toEqual([]);
  },
);

test('another repository with the same fleet name uninstalls nothing', async () => {
  const w = await createWorld();
  await w.converge({ releases: [simple(w, 'first')] });
  await rm(join(w.repo.dir, '.git'), { recursive: true });
  await w.repo.git('init', '--quiet');
  // Git counts whole seconds, and a commit of the same second could be an older one.
  await sleep(1000);

  const { code, item } = await w.apply({ releases: [simple(w, 'second')] });

  expect([code, item('second').action, deletes(w)]).toEqual([1, 'install', []]);
  expect(item('first').reason).toContain('another repository');
});

test('removals that were meant need no ceremony from a clone of depth 1, one commit ahead', async () => {
  const w = await createWorld();
  const [fleet, manifests] = [{ maxFleetUninstalls: 0 }, { c: maps }];
  const [a, b, extra] = [simple(w, 'a'), simple(w, 'b'), { releases: [simple(w, 'extra')] }];
  const states = [
    { releases: [a, b], config: [w.entry('c')], profiles: { extra } },
    { releases: [a], config: [w.entry('c')], profiles: { extra } },
    { releases: [a], profiles: { extra } },
    { releases: [a] },
  ];
  const left = [];
  for (const state of states) {
    await w.commit({ fleet, manifests, ...state });
    const { code, output } = await (await cloneOf(w, '--depth=1'))();
    expect(code, output).toBe(0);
    left.push((await one.list('ConfigMap', w.ns)).length);
  }
  expect(left).toEqual([15, 14, 2, 1]);

  await w.commit({ fleet, releases: [] });
  await w.repo.commit();
  expect((await (await cloneOf(w, '--depth=1'))()).item('a').reason).toContain('fetch-depth: 0');
  expect((await w.converge()).item('a').action).toBe('uninstall');
});

test('with --repo URL, the history that a removal needs is fetched', async () => {
  const w = await createWorld();
  await w.converge({ releases: [simple(w, 'a'), simple(w, 'b')] });
  const hub = await w.serve();
  await w.commit({ releases: [simple(w, 'a'), { ...simple(w, 'b'), onRemove: 'keep' }] });
  await w.commit({ releases: [] });
  for (let n = 0; n < 55; n++) await w.repo.git('commit', '--quiet', '--allow-empty', '--message', 'Later');
  await hub.pushQuietly();

  const { item } = w.resultOf(await w.fermata('apply', '--repo', hub.remote.url, '--output', 'json'));

  expect([item('a').action, item('b').action]).toEqual(['uninstall', 'forget']);
});

test('an agent deletes nothing for an older index, and asks a hub that lost its store for verdicts', async () => {
  const w = await createWorld('pull');
  await w.converge({ releases: [simple(w, 'a')] });
  const hub = await w.serve();
  const [store, backup] = [join(hub.dataDir, 'store'), join(w.directory, 'backup')];
  await cp(store, backup, { recursive: true });
  await w.converge({ releases: [simple(w, 'a'), simple(w, 'b')] });

  await cp(backup, store, { recursive: true });
  const args = ['agent', '--hub', hub.url, '--cluster', 'one', '--once'];
  const restored = await w.start(args, { FERMATA_AGENT_TOKEN: AGENT_TOKEN }).done;
  expect(restored.stderr).toContain(`${w.ns}/b: held`);
  expect([restored.code, deletes(w), await w.revisions('b')]).toEqual([0, [], ['deployed']]);

  await rm(join(store, 'clusters'), { recursive: true });
  expect((await w.converge({ releases: [simple(w, 'a')] })).item('b').action).toBe('uninstall');
});
