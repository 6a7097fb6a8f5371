import { expect, test } from 'vitest';
import { simulate } from './simulation.ts';

const MINUTE = 60_000;
/** Four stages of 50 clusters in all, for each unit of `scale`. */
const fleet = (scale: number, manual: boolean) => [
  { name: 'canary', size: scale, soak: 5 * MINUTE, batch: scale, maxFailures: 0, manual: false },
  { name: 'staging', size: 4 * scale, soak: 3 * MINUTE, batch: 2 * scale, maxFailures: 1, manual: false },
  { name: 'prod', size: 40 * scale, soak: 0, batch: 10 * scale, maxFailures: 2, manual: false },
  { name: 'edge', size: 5 * scale, soak: 0, batch: scale, maxFailures: 0, manual },
];

test.each(['1', '2'])(
  'of 1,000 clusters, none gets a set that an earlier stage has not passed, and all converge once the faults stop (seed %s)',
  async (seed) => {
    const world = simulate(seed, fleet(20, seed === '2'));

    await world.turmoil(300);

    expect([await world.calm(150), world.violations]).toEqual([[], []]);
    expect(world.seen.changes).toBeGreaterThan(3000);
    for (const [what, times] of Object.entries(world.seen)) expect(times, what).toBeGreaterThan(0);
  },
);

test('the same holds for many small fleets', async () => {
  // The last four once sent a cluster to a commit that had been reverted.
  for (const seed of [...Array(30).keys(), 293, 543, 784, 1025]) {
    const world = simulate(`small ${seed}`, fleet(1, seed % 2 === 0));
    await world.turmoil(300);
    expect.soft([await world.calm(150), world.violations], `seed ${seed}`).toEqual([[], []]);
  }
});

test('passes that fail by mishap, and reverts to any commit, leave no cluster behind', async () => {
  for (const seed of Array(60).keys()) {
    const world = simulate(`mishaps ${seed}`, fleet(1, seed % 2 === 0), 30);
    await world.turmoil(20);
    expect.soft([await world.calm(150), world.violations], `seed ${seed}`).toEqual([[], []]);
  }
});

test('a commit each minute, through soaks and batches that take half an hour, starves no stage', async () => {
  const world = simulate('stream', fleet(1, false));
  expect(await world.stream(240)).toBeGreaterThan(5);
  expect(world.violations).toEqual([]);
});
