import { expect, inject, test } from 'vitest';
import { runCampaign, total } from '../soak/campaign.ts';
import { SETUPS } from '../soak/setups.ts';
import { one, two } from '../testbed/shared-clusters.ts';

test('random commits under random faults break no promise, and one sweep leaves the cluster equal to git', async () => {
  const setups = SETUPS.filter(({ name }) => name === 'push' || name === 'pull, then push');
  const tally = await runCampaign({
    clusters: [two, one],
    setups,
    dist: inject('dist'),
    seed: 1,
    faults: 15,
    fleets: setups.length,
  });

  const journals = tally.failures.flatMap(({ journal }) => journal).join('\n');
  expect(
    tally.failures.map(({ seed, problems }) => ({ seed, problems })),
    journals,
  ).toEqual([]);
  expect(total(tally.faults)).toBeGreaterThanOrEqual(15);
}, 600_000);
