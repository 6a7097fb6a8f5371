import fc from 'fast-check';
import { expect, it } from 'vitest';

import {
  cluster,
  configMap,
  fleet,
  profileFor,
  release,
  releases,
  SEED,
  type Files,
} from '../fleet/harness.ts';
import { Simulation } from './simulation.ts';

const tier = fc.constantFrom('web', 'data');
const fleets = fc.record({
  limits: fc.record({ maxUninstalls: fc.nat(4), maxPrunes: fc.nat(6), maxFleetUninstalls: fc.nat(8) }),
  clusters: fc.array(fc.record({ tier, zone: fc.constant('a') }), { minLength: 1, maxLength: 5 }),
  profiles: fc.array(fc.record({ tier, releases: fc.nat(3), objects: fc.nat(4), blank: fc.constant('') }), {
    minLength: 1,
    maxLength: 3,
  }),
});
const slips = fc.record({
  type: fc.constantFrom(
    'label',
    'selector',
    'variable',
    'blank profile',
    'blank config',
    'old commit',
    'growth',
    'nothing',
  ),
  at: fc.nat(20),
  depth: fc.constantFrom(Infinity, Infinity, 1),
  isSeen: fc.constantFrom(true, true, false),
});

/** Nobody ever deletes text here, so every removal is a slip. Half of the names hold a variable. */
function filesOf({ limits, clusters, profiles }: any): Files {
  const names = (p: number, amount: number) =>
    Array.from({ length: amount }, (_, n) => `'p${p}-${n}${n % 2 ? '-${cluster.vars.zone}' : ''}'`);
  const claim = (p: number) => configMap(`p${p}-claim`).replace('ConfigMap', 'PersistentVolumeClaim');
  return Object.fromEntries([
    ['fermata.yaml', fleet(...Object.entries(limits).map(([name, limit]) => `${name}: ${limit}`))],
    [
      'clusters/one.yaml',
      clusters
        .map((c: any, n: number) => cluster(`k${n}`, `tier: ${c.tier}`, `vars: {zone: ${c.zone}}`))
        .join('---\n'),
    ],
    ...profiles.flatMap((p: any, n: number) => [
      [
        `profiles/p${n}.yaml`,
        p.blank === 'profile'
          ? ''
          : profileFor(
              `{matchLabels: {tier: ${p.tier}}}`,
              `p${n}`,
              `config: [config/p${n}.yaml]`,
              releases(...names(n, p.releases).map((name) => release(name))),
            ),
      ],
      [
        `config/p${n}.yaml`,
        p.blank === 'config'
          ? ''
          : [claim(n), ...names(n, p.objects).map((name) => configMap(name))].join('---\n'),
      ],
    ]),
  ]);
}

it('random slips in random fleets delete nothing past a limit, of a blank file, by an old commit, or of a kept kind', async () => {
  const seen = {
    deleted: 0,
    maxUninstalls: 0,
    maxPrunes: 0,
    maxFleetUninstalls: 0,
    blank: 0,
    older: 0,
    'fetch-depth': 0,
  };
  const property = fc.asyncProperty(
    fleets,
    fc.array(slips, { minLength: 3, maxLength: 7 }),
    async (given, steps) => {
      const state = structuredClone(given);
      const { limits, clusters, profiles } = state as any;
      const world = new Simulation();
      world.commit(filesOf(state));
      await world.apply();
      // A pass may catch up on several commits, each of which may uninstall up to the fleet's limit.
      let [allowance, uninstalls] = [0, 0];

      for (const { type, at, depth, isSeen } of steps) {
        const [k, p] = [clusters[at % clusters.length], profiles[at % profiles.length]];
        if (type === 'label') k.tier += 'x';
        if (type === 'selector') p.tier += 'x';
        if (type === 'variable') for (const each of at % 2 ? clusters : [k]) each.zone += 'x';
        if (type.startsWith('blank')) p.blank ||= type.slice('blank '.length);
        if (type === 'growth') Object.assign(p, { releases: p.releases + 1, objects: p.objects + 1 });
        const isOld = type === 'old commit';
        const marked = Math.max(
          ...[...world.ledgers.values()].map(({ commit = '' }) => Number(commit.slice(1))),
        );
        if (isOld && marked < 2) continue;
        if (!isOld) world.commit(filesOf(state));
        if (['label', 'selector', 'variable'].includes(type)) allowance += limits.maxFleetUninstalls;
        if (!isOld && !isSeen) continue;

        const before = structuredClone(world.ledgers);
        const commit = isOld ? `c${1 + (at % (marked - 1))}` : world.head;
        const all = Object.entries(await world.apply({ commit, depth }));
        for (const [name, { uninstalled, pruned, held }] of all) {
          const gone = [...uninstalled, ...pruned];
          expect(uninstalled.length).toBeLessThanOrEqual(limits.maxUninstalls);
          expect(pruned.length).toBeLessThanOrEqual(limits.maxPrunes);
          expect(pruned.filter((key) => key.startsWith('PersistentVolumeClaim'))).toEqual([]);
          const { releases: had, objects } = before.get(name) as any;
          for (const id of gone)
            expect(Number((had[id] ?? objects[id]).listed.mark.commit.slice(1))).toBeLessThan(
              Number(commit.slice(1)),
            );
          if (!isOld)
            expect(
              gone.filter((id) => profiles[Number(/\/p(\d)-/.exec(id)?.[1])].blank === 'profile'),
            ).toEqual([]);
          seen.deleted += gone.length;
          for (const word of Object.keys(seen))
            (seen as any)[word] += Object.values(held).filter((why) => why.includes(word)).length;
        }
        uninstalls += all.flatMap(([, { uninstalled }]) => uninstalled).length;
        expect(uninstalls).toBeLessThanOrEqual(allowance);
        // An old commit installs again what was uninstalled, which the next pass may uninstall again.
        if (isOld) allowance *= 2;
      }
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 100 });
  for (const [word, amount] of Object.entries(seen)) expect(amount, word).toBeGreaterThan(10);
});
