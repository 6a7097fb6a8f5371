import { expect, onTestFinished, test } from 'vitest';
import { example } from '../forges/github/examples.ts';
import { startFakeGitHub } from '../forges/github/fake-github.ts';
import { eventually } from '../testbed/eventually.ts';
import { createWorld, type World } from './harness/world.ts';

const settings = (value: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'web' },
  data: { value },
});
const at = (w: World, value: string, more: object = {}) => ({
  releases: [w.release('web', [settings(value)], more)],
});

async function withGitHub(w: World) {
  const { github, env, close } = await startFakeGitHub();
  onTestFinished(close);
  const rollout = (commit: string) =>
    github.statuses.findLast(({ sha, context }) => sha === commit && context === 'fermata/rollout')
      ?.description;
  return { github, rollout, serve: () => w.serve(env) };
}

test('a pull request gets the text that fermata plan prints, and its merge gets a result', async () => {
  const w = await createWorld();
  const { github, rollout, serve } = await withGitHub(w);
  const base = await w.commit(at(w, 'old'));
  const hub = await serve();
  const head = await w.commit(at(w, 'new'));
  await hub.remote.push('main:refs/pull/2/head');
  github.pulls.set(2, { head });
  w.proxy.requests.length = 0;
  await w.helmRuns();
  await hub.deliver(example('pull_request', 'opened'), { event: 'pull_request' });
  await hub.idle();

  expect(w.proxy.requests).toEqual([]);
  expect((await w.helmRuns())[0].line).toMatch(/--kube-version=v1\.3\d.* --api-versions=.*apps\/v1/);
  const printed = await w.fermata(
    'plan',
    '--base',
    base,
    '--ref',
    head,
    '--output',
    'markdown',
    '--exit-code',
  );
  expect([printed.code, printed.stdout]).toEqual([3, expect.stringContaining('data.value: old → new')]);
  expect(github.comments.map(({ body }) => body)).toEqual([`<!-- fermata:plan -->\n${printed.stdout}`]);

  await hub.push();
  expect([(await w.get('ConfigMap', 'web')).data.value, rollout(head)]).toEqual([
    'new',
    'Up to date on 1 cluster',
  ]);
});

test('a GitHub that never answers does not stop or fail a rollout', async () => {
  const w = await createWorld();
  const { github, rollout, serve } = await withGitHub(w);
  await w.commit(at(w, 'old'));
  const hub = await serve();
  let recover = () => {};
  const outage = new Promise<undefined>((resolve) => (recover = () => resolve(undefined)));
  github.interfere = () => outage;
  for (let number = 1; number <= 8; number++)
    await hub.deliver({ ...example('pull_request', 'opened'), number }, { event: 'pull_request' });

  let commit = '';
  for (const value of ['new', 'newer']) {
    commit = await w.commit(at(w, value));
    await hub.deliver(await hub.pushQuietly());
    await eventually(async () => (await w.get('ConfigMap', 'web')).data.value === value);
  }
  expect(rollout(commit)).toBeUndefined();
  recover();
  await hub.idle();
  expect([await w.revisions('web'), rollout(commit)]).toEqual([
    ['superseded', 'superseded', 'deployed'],
    'Up to date on 1 cluster',
  ]);
});

test("a pull cluster's commit waits for its agent, whose drift opens the issue", async () => {
  const w = await createWorld('pull');
  const { github, rollout, serve } = await withGitHub(w);
  const commit = await w.commit(at(w, 'wanted', { drift: { mode: 'report' } }));
  const hub = await serve();
  expect(rollout(commit)).toBe('Rolling out');
  await w.converge();
  await hub.idle();
  expect(rollout(commit)).toBe('Up to date on 1 cluster');

  await w.plant(settings('edited'));
  await w.sweep();
  await hub.idle();
  expect(github.issues).toMatchObject([
    { state: 'open', body: expect.stringContaining('web: changed at data.value (by kubectl') },
  ]);
});

test('fermata plan compares the working tree with HEAD, in each format', async () => {
  const w = await createWorld();
  await w.commit(at(w, 'old'));
  expect(await w.fermata('plan', '--exit-code')).toMatchObject({
    code: 0,
    stdout: 'Plan for the working tree: no changes on 1 cluster',
  });

  await w.repo.write({ profiles: null });
  const { json } = await w.fermata('plan', '--output', 'json');
  expect(json.changes).toMatchObject([
    { id: `${w.ns}/web`, action: 'uninstall', objects: [{ change: 'removed' }] },
  ]);
  const withoutHelm = (...flags: string[]) =>
    w.start(['plan', ...flags], { FERMATA_HELM: 'absent-helm' }).done;
  expect((await withoutHelm()).stderr).toContain('absent-helm cannot be run');
  expect(await withoutHelm('--no-render')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('uninstall raw 1.0.0'),
  });

  await w.repo.write({ 'clusters/one.yaml': 'kind: Klaster' });
  expect(await w.fermata('plan', '--output', 'markdown')).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/^### .*the repository is invalid[^]*`clusters\/one.yaml:1`/),
  });
});

test('half of an App stops the hub at start-up', async () => {
  const w = await createWorld();
  const env = { FERMATA_REPO_URL: w.repo.dir, FERMATA_WEBHOOK_SECRET: 'secret', FERMATA_GITHUB_APP_ID: '7' };
  expect(await w.start(['serve', '--port', '0'], env).done).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('FERMATA_GITHUB_PRIVATE_KEY is not set'),
  });
});
