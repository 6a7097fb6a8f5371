import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { envelope } from '../../src/hub/jobs.ts';
import { createTestHub } from './test-hub.ts';

const document = (kind: string, name: string, spec: object) =>
  JSON.stringify({ apiVersion: 'fermata/v1', kind, metadata: { name }, spec });
const chart = { repo: 'https://charts.example.com', name: 'app', version: '1.0.0' };
const profile = (changing: string) => ({
  'profiles/apps.yaml': document('Profile', 'apps', {
    clusterSelector: {},
    releases: Object.entries({ steady: 'always', changing }).map(([name, value]) => ({
      name,
      namespace: 'apps',
      chart,
      values: { value },
    })),
  }),
});
const fleet = (cluster: object) => ({
  'fermata.yaml': document('Fleet', 'acme', {}),
  'clusters/one.yaml': document('Cluster', 'one', cluster),
  ...profile('first'),
});

test('a sweep expires the bundles that no index names, keeps those in use however old, and restores lost ones', async () => {
  const { store, jobs, push, work } = await createTestHub(
    fleet({ connection: { agent: { tokenSha256: 'a'.repeat(64) } } }),
    { login: 'none' },
  );
  const bundles = () => [...store.items].filter(([key]) => key.startsWith('bundles/'));
  const sweep = async () => {
    await sleep(2);
    jobs.push({ ...envelope('test'), type: 'sweep' });
    await work();
  };
  await sweep();
  for (const value of ['second', 'third']) await push(profile(value)).then(work);
  const holding = (value: string) =>
    bundles().find(([, { body }]) => gunzipSync(body).includes(value))?.[0] ?? value;
  const [steady, previous, current] = ['always', 'second', 'third'].map(holding);
  await sweep();
  expect(bundles()).toHaveLength(4);

  for (const [, item] of bundles()) item.modified -= 25 * 3_600_000;
  store.items.delete(current);
  await sweep();

  expect(
    bundles()
      .map(([key]) => key)
      .sort(),
  ).toEqual([steady, previous, current].sort());
});

test('sweeps that queued up behind a slow cluster collapse into one pass', async () => {
  const { jobs, logs, run } = await createTestHub(fleet({ suspend: true }), { login: 'none' });
  for (let tick = 0; tick < 3; tick++) {
    await sleep(2);
    await run({ ...envelope('test'), type: 'sweep' });
  }
  expect(jobs.map(({ type }) => type)).toEqual(['pass', 'pass', 'pass']);

  await sleep(2);
  for (const job of jobs.splice(0)) await run(job);

  expect(logs.filter((line) => line.startsWith('pass ended'))).toHaveLength(1);
});

test('a push whose commit the server no longer has rolls out the head that it does have', async () => {
  const { jobs, repo, remote, run } = await createTestHub(fleet({}), { login: 'none' });
  await run({ ...envelope('test'), type: 'sweep' });
  const [before, head] = [await repo.head(), await repo.commit(profile('second'))];
  await remote.push();
  jobs.length = 0;

  await sleep(2);
  await run({ ...envelope('test'), type: 'push', before, after: 'f'.repeat(40) });

  expect(jobs).toMatchObject([{ type: 'pass', cluster: 'one', head }]);
});
