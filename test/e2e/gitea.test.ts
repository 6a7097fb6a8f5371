import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { prose } from '../../src/report/markdown.ts';
import { eventually } from '../testbed/eventually.ts';
import { startGitea, type Gitea } from '../testbed/gitea.ts';
import { one } from '../testbed/shared-clusters.ts';
import { app, valueIn } from './ci/ci-world.ts';
import { createWorld } from './harness/world.ts';

const SECRET = 'a webhook secret';
const PATIENT = { timeout: 60_000, interval: 200 };
let gitea: Gitea;
beforeAll(async () => (gitea = await startGitea()).stop, 300_000);

async function onGitea() {
  const w = await createWorld();
  const repo = await gitea.createRepository(w.ns);
  const get = (path: string) => gitea.api(`GET ${repo.path}/${path}`);
  return {
    w,
    repo,
    get,
    /** Commits a value on a branch, and pushes that. */
    async push(branch: string, value: string) {
      await w.repo.git('checkout', '--quiet', '-B', branch);
      const commit = await w.commit(app(w, value, [], { drift: { mode: 'report' } }));
      await w.repo.git('push', '--quiet', repo.pushUrl, branch);
      return commit;
    },
    statusesOf: async (commit: string) =>
      ((await get(`commits/${commit}/status`)).statuses ?? []).map(
        (one: any) => `${one.context} ${one.status}`,
      ),
    issues: () => get('issues?type=issues&state=all'),
  };
}

test("Gitea's own webhooks roll out a push and plan a request, and drift opens and closes an issue", async () => {
  const { w, repo, get, push, statusesOf, issues } = await onGitea();
  await push('main', 'first');
  const serve = async (interval: string, port: string) => {
    const settings = {
      FERMATA_REPO_URL: repo.url,
      FERMATA_WEBHOOK_SECRET: SECRET,
      FERMATA_SWEEP_INTERVAL: interval,
    };
    const process = w.start(['serve', '--port', port], { ...gitea.hubEnv, ...settings });
    return {
      ...process,
      url: await eventually(() => /Listening on (\S+)/.exec(process.output())?.[1] ?? false),
    };
  };
  // With no sweep to come, only a webhook can bring a commit.
  const hub = await serve('24h', '0');
  await eventually(async () => (await valueIn(w)) === 'first', PATIENT);
  await repo.addWebhook(`${hub.url}/webhook`, SECRET);
  await repo.addWebhook(`${hub.url}/webhook`, 'another secret');

  const second = await push('main', 'second');
  await eventually(
    async () => expect(await statusesOf(second)).toEqual(['fermata/rollout success']),
    PATIENT,
  );
  expect(await valueIn(w)).toBe('second');
  await eventually(() => hub.output().includes('refused a delivery with a bad signature'));

  const isPlanned = (head: string, value: string) =>
    eventually(async () => {
      expect(await statusesOf(head)).toEqual(['fermata/plan success']);
      expect(await get('issues/1/comments')).toMatchObject([
        { user: { login: 'fleet-bot' }, body: expect.stringContaining(`second → ${value}`) },
      ]);
    }, PATIENT);
  const third = await push('topic', 'third');
  await gitea.api(`POST ${repo.path}/pulls`, { title: 'A change', base: 'main', head: 'topic' });
  await isPlanned(third, 'third');
  await isPlanned(await push('topic', 'fourth'), 'fourth');
  expect(await valueIn(w)).toBe('second');

  hub.kill('SIGTERM');
  await hub.done;
  await serve('1s', new URL(hub.url).port);
  for (const [value, state] of [
    ['by hand', 'open'],
    ['second', 'closed'],
  ]) {
    await one.patch('ConfigMap', w.ns, 'app', { data: { value } });
    await eventually(
      async () => expect(await issues()).toMatchObject([{ title: `Drift in the fleet ${w.ns}`, state }]),
      PATIENT,
    );
  }
});

test('fermata ci does the same with the variables of a job of Gitea Actions', async () => {
  const { w, repo, get, push, statusesOf, issues } = await onGitea();
  await w.repo.git('remote', 'add', 'origin', repo.url);
  async function job(event: string, payload: object) {
    await writeFile(join(w.directory, 'event.json'), JSON.stringify(payload));
    const { code, stderr } = await w.start(['ci'], {
      GITEA_ACTIONS: 'true',
      GITHUB_EVENT_NAME: event,
      GITHUB_EVENT_PATH: join(w.directory, 'event.json'),
      GITHUB_REPOSITORY: `acme/${w.ns}`,
      GITHUB_API_URL: `${gitea.url}/api/v1`,
      GITHUB_TOKEN: gitea.tokens['fleet-bot'],
    }).done;
    expect([code, stderr]).toEqual([0, expect.not.stringContaining('Warning')]);
  }

  const after = await push('main', 'first');
  await job('push', { ref: 'refs/heads/main', after });
  expect([await valueIn(w), await statusesOf(after)]).toEqual(['first', ['fermata/rollout success']]);

  const head = await push('topic', 'second');
  const pull = await gitea.api(`POST ${repo.path}/pulls`, { title: 'A change', base: 'main', head: 'topic' });
  await job('pull_request', { action: 'opened', number: 1, pull_request: pull });
  expect(await get('issues/1/comments')).toMatchObject([{ body: expect.stringContaining('first → second') }]);
  expect(await statusesOf(head)).toEqual(['fermata/plan success']);

  await one.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });
  await job('schedule', {});
  expect([await issues(), await valueIn(w)]).toMatchObject([[{ state: 'open' }], 'by hand']);
});

test("text stays text in Gitea's own Markdown", async () => {
  const repo = await gitea.createRepository('markdown', { auto_init: true });
  await gitea.api(`POST ${repo.path}/issues`, { title: 'An issue' });
  const text = '@mallory #1 !1 acme/markdown#1 https://example.com [a](b) <b>c</b> **d** $e$ :smile:';
  const render = (Text: string) =>
    gitea.api('POST /markdown', { Text, Mode: 'comment', Context: 'acme/markdown' });
  expect(await render(text)).toContain('<a ');
  expect((await render(prose(text))).match(/<\w+/g)).toEqual(['<p']);
});
