import { expect, test } from 'vitest';
import { isWrite } from '../soak/api-faults.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, type FleetState, type World } from './harness/world.ts';

interface Scenario {
  before: FleetState;
  after: FleetState;
  /** What git lists at both commits, and must keep its UID. */
  stays: string[];
  /** The ConfigMaps at the end, with their owners. */
  maps: string[];
}

const hook = (event: string) => k.hook(k.secret('hook', {}), event);
const quick = { wait: false };

const SCENARIOS: Record<string, (w: World) => Scenario> = {
  'an install': (w) => ({
    before: { releases: [w.release('other', [k.configMap('other')])] },
    after: {
      releases: [
        w.release('other', [k.configMap('other')]),
        w.release('app', [k.configMap('app'), k.deployment('web'), hook('post-install')]),
      ],
    },
    stays: ['ConfigMap/other'],
    maps: ['app of app', 'other of other'],
  }),
  'an upgrade with a recreate': (w) => {
    const at = (app: string) => ({
      releases: [
        w.release(
          'app',
          [
            k.configMap('same'),
            k.configMap(app),
            k.claim('data'),
            k.deployment('web', { app }),
            hook('pre-upgrade'),
          ],
          { recreate: ['deploy'], ...quick },
        ),
      ],
    });
    return {
      before: at('old'),
      after: at('new'),
      stays: ['ConfigMap/same', 'PersistentVolumeClaim/data'],
      maps: ['new of app', 'same of app'],
    };
  },
  'a move': (w) => {
    const at = (owner: string) => ({
      releases: ['giver', 'taker'].map((name) =>
        w.release(name, name === owner ? [k.configMap('moving', { owner })] : [], quick),
      ),
    });
    return {
      before: at('giver'),
      after: at('taker'),
      stays: ['ConfigMap/moving'],
      maps: ['moving of taker'],
    };
  },
  'an uninstall': (w) => ({
    before: {
      releases: [
        w.release('other', [k.configMap('other')]),
        w.release('app', [k.configMap('app'), k.claim('data'), k.service('web'), hook('pre-delete')]),
      ],
    },
    after: { releases: [w.release('other', [k.configMap('other')])] },
    stays: ['ConfigMap/other', 'PersistentVolumeClaim/data'],
    maps: ['other of other'],
  }),
};

test.each(Object.keys(SCENARIOS))(
  'a pass is killed before each write of %s, and the next converges',
  { timeout: 600_000 },
  async (name) => {
    const w = await createWorld();
    const { before, after, stays, maps } = SCENARIOS[name](w);
    await w.converge(before);
    const uids = await w.uids(...stays);

    let spared = 0;
    for (let wasKilled = true; wasKilled; spared++) {
      await w.commit(after);
      let writes = 0;
      const stop = w.proxy.intercept((request) => {
        if (!isWrite(request) || request.path.includes('/leases') || writes++ < spared) return undefined;
        pass.kill();
        return 'drop';
      });
      const pass = await w.begin();
      wasKilled = (await pass.done).code === undefined;
      stop();
      await w.expireLease();

      await w.converge();

      const found = (await one.list('ConfigMap', w.ns)).map(
        ({ metadata }) => `${metadata.name} of ${metadata.annotations['meta.helm.sh/release-name']}`,
      );
      const statuses = new Set(
        (await one.list('Secret', w.ns, 'owner=helm')).map(({ metadata }) => metadata.labels.status),
      );
      statuses.delete('superseded');
      expect(
        [found, await w.uids(...stays), [...statuses], (await w.ledger()).leftovers],
        `after ${spared} writes`,
      ).toEqual([maps, uids, ['deployed'], {}]);
      if (wasKilled) await w.converge(before);
    }
    expect(spared).toBeGreaterThan(8);
  },
);
