import { describe, expect, test } from 'vitest';
import * as k from './harness/objects.ts';
import { createWorld, MODES } from './harness/world.ts';

describe.each(MODES)('in %s mode', (mode) => {
  test('decommission removes all in order and past the counts, but for what is kept or blocked', async () => {
    const w = await createWorld(mode);
    const release = (name: string, more = {}) => w.release(name, [k.configMap(name)], more);
    const state = (decommission: boolean) => ({
      cluster: { decommission },
      fleet: { maxUninstalls: 1, maxPrunes: 0, maxFleetUninstalls: 0 },
      manifests: { base: [k.configMap('base'), k.claim('data')] },
      profiles: {
        main: {
          config: [w.entry('base', { wait: false })],
          releases: [release('db'), release('api', { dependsOn: ['db'] })],
        },
        others: {
          releases: [release('kept', { onRemove: 'keep' }), release('blocked', { onRemove: 'block' })],
        },
      },
    });
    await w.converge(state(false));
    await w.commit(state(true));
    const { stdout: plan } = await w.fermata('plan', '--base', 'HEAD~1');
    w.proxy.clear();

    const { code, item } = await w.apply();

    const deleted = w
      .writes()
      .flatMap((write) => /^DELETE .*\/(?:configmaps|persistentvolumeclaims)\/(.*)/.exec(write)?.[1] ?? []);
    expect([code, deleted, item('blocked').reason]).toEqual([
      1,
      ['api', 'db', 'base'],
      expect.stringContaining('onRemove: block'),
    ]);
    await w.uids('ConfigMap/kept', 'ConfigMap/blocked', 'PersistentVolumeClaim/data');
    expect([plan.includes('decommissioned'), plan.match(/not removed: .{22}/g)]).toEqual([
      true,
      ['not removed: it has onRemove: block'],
    ]);
  });
});

test('a stale checkout that decommissions removes nothing', async () => {
  const w = await createWorld();
  const releases = [w.release('app', [k.configMap('app')])];
  const stale = await w.commit({ releases, cluster: { decommission: true } });
  await w.converge({ releases });

  const { item } = await w.apply(undefined, '--ref', stale);

  expect([item('app').reason, await w.revisions('app')]).toEqual([
    expect.stringContaining('is older than'),
    ['deployed'],
  ]);
});
