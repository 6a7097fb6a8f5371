import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { beginSet, endSet, noteHealth } from '../../src/decide/set-log.ts';
import { clusterRecord } from '../../src/hub/cluster-record.ts';
import { recordPass } from '../../src/hub/record-pass.ts';
import { fleetRecord } from '../../src/hub/fleet-record.ts';
import { envelope } from '../../src/hub/jobs.ts';
import { publication } from '../../src/hub/pull/publication.ts';
import { requestAdvance } from '../../src/hub/schedule.ts';
import { rolloutRecord } from '../../src/hub/stages/rollout-record.ts';
import { sha256 } from '../../src/json.ts';
import { createReportingHub, version } from '../hub/reporting-hub.ts';
import { FAILED, result } from '../hub/results.ts';
import { clusterFile, fleetFile, profileFile, release } from '../preview/sample-fleet.ts';

const stages = (...more: object[]) =>
  fleetFile({
    rollout: {
      stages: more.map((rules, at) => ({
        name: ['canary', 'prod'][at],
        clusterSelector: at ? {} : { matchLabels: { canary: 'yes' } },
        ...rules,
      })),
    },
  });

/** A hub whose push clusters do as they are told, with the result that the test gives. */
async function stagedHub(others: string[]) {
  const hub = await createReportingHub(others);
  const { store } = hub;
  async function pass(cluster: string, more: object = {}, soakedFor = 0) {
    const { commit, contents } = new Map((await rolloutRecord(store).read()).assignments).get(cluster);
    const { digest } = (await fleetRecord(store).read()).clusters.find(({ name }) => name === cluster);
    const known = (await clusterRecord(store, cluster).read())?.sets ?? [];
    const ended = result({ cluster, commit, digest, ...more });
    const begun = contents ? beginSet(known, { contents, commit }, Date.now()) : known;
    const sets = endSet(begun, ended.items, Date.now());
    const isHealthy = sets[0]?.state === 'converged';
    await recordPass(store, {
      result: ended,
      sets: isHealthy ? noteHealth(sets, undefined, Date.now() + soakedFor) : sets,
      sweep: false,
      began: Date.now(),
    });
    await requestAdvance(hub.queue, 'pass');
    await hub.work();
  }
  return { ...hub, pass };
}

test("a commit's status follows its stages, and is pending again when a halt lifts", async () => {
  const hub = await stagedHub(['p1', 'p2']);
  const commit = await hub.rollOut({
    ...stages({ soak: '1h' }, { batch: 1 }),
    ...clusterFile('lab', {}, { canary: 'yes' }),
  });
  for (const cluster of ['p1', 'p2', 'lab']) await hub.pass(cluster);
  await hub.pass('lab', FAILED);
  await hub.pass('lab');
  await hub.pass('lab', {}, 3_600_000);
  for (const cluster of ['p1', 'p2']) await hub.pass(cluster);

  const at = `at ${commit.slice(0, 7)}`;
  expect(hub.statusesOf(commit)).toEqual([
    'pending: Stage canary is rolling out; next: prod',
    `pending: Stage canary is rolling out ${at}; next: prod`,
    `failure: Stage canary is halted ${at}; 0 of 1 passed; lab: apps/web has failed; next: prod`,
    expect.stringMatching(
      `^pending: Stage canary is soaking ${at}; 0 of 1 passed; until .* UTC; next: prod$`,
    ),
    `pending: Stage prod is rolling out ${at}`,
    'success: Up to date on 3 clusters',
  ]);
});

test('the hub asks for no more passes than the batch, and for none past maxFailures', async () => {
  const hub = await stagedHub(['p1', 'p2', 'p3', 'p4', 'p5']);
  await hub.rollOut(stages({ clusterSelector: {}, batch: 2, maxFailures: 1 }));
  const changing = async () =>
    (await rolloutRecord(hub.store).read()).assignments.flatMap(([name, { contents }]) =>
      contents ? name : [],
    );
  for (const cluster of ['p1', 'p2', 'p3', 'p4']) await hub.pass(cluster);
  expect(await changing()).toEqual([]);

  const seen = [];
  for (const [cluster, result] of [
    ['p5', {}],
    ['p1', FAILED],
    ['p2', {}],
    ['p3', FAILED],
    ['p4', {}],
  ] as const)
    seen.push((await hub.pass(cluster, result).then(changing)).join());

  expect(seen).toEqual(['p1,p2', 'p2,p3', 'p3,p4', 'p4', '']);
});

test('an order is sent again after a round that died, and not after a pass that it left unmoved', async () => {
  const hub = await stagedHub(['p1']);
  await hub.rollOut(stages({ clusterSelector: {} }));
  const unmoved = () =>
    recordPass(hub.store, {
      result: result({ cluster: 'p1', status: 'skipped' }),
      sets: [],
      sweep: false,
      began: Date.now(),
    });
  const advance = async () => {
    await sleep(2);
    await hub.run({ ...envelope('test'), type: 'advance' });
    return hub.jobs.splice(0).filter(({ type }) => type === 'pass').length;
  };
  await unmoved();

  vi.spyOn(hub.queue, 'send').mockRejectedValueOnce(new Error('the queue is down'));
  await expect(advance()).rejects.toThrow('the queue is down');
  expect([await advance(), await advance()]).toEqual([1, 0]);
  expect(await unmoved().then(advance)).toBe(0);
});

test('a new cluster for which the head is invalid halts its stage, and the status says so', async () => {
  const hub = await stagedHub(['p1']);
  const needsZone = profileFile('lab', {
    clusterSelector: { matchLabels: { canary: 'yes' } },
    releases: [release('db', { values: { zone: '${cluster.vars.zone}' } })],
  });
  const commit = await hub.rollOut({
    ...stages({}),
    ...clusterFile('lab', {}, { canary: 'yes' }),
    ...needsZone,
  });
  expect(hub.statusesOf(commit)).toEqual([
    expect.stringMatching(/^failure: Stage canary is halted.*lab: the head is invalid for it/),
  ]);
});

test('an agent of the first release follows its stage, and says that it cannot end a soak', async () => {
  const hub = await stagedHub(['edge']);
  const canary = clusterFile(
    'edge-lab',
    { connection: { agent: { tokenSha256: sha256('edge-lab') } } },
    { canary: 'yes' },
  );
  const indexOf = async (cluster: string) => (await publication(hub.store, cluster).read()).index;
  const first = await hub.rollOut({ ...stages({}), ...canary });
  const probed = { status: 'skipped', digest: 'probe', items: [] } as const;
  await hub.ended({ edge: probed, 'edge-lab': probed });
  expect([await indexOf('edge-lab'), await indexOf('edge')]).toMatchObject([
    { version: 1, commit: first },
    undefined,
  ]);
  await hub.ended({ 'edge-lab': {} });
  expect(await indexOf('edge')).toMatchObject({ version: 1, commit: first });

  const second = await hub.rollOut({ ...stages({ soak: '1h' }), ...version('second') });
  await hub.ended({ 'edge-lab': {} });

  expect((await indexOf('edge')).commit).toBe(first);
  expect(hub.statusesOf(second).at(-1)).toMatch(
    /^failure: Stage canary is halted .* its agent needs an upgrade/,
  );
});
