import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { writeLockFile } from '../../src/fleet/lock-file.ts';
import { closing } from '../charts/harness.ts';
import { sourceRepository } from '../sources/harness.ts';
import { startSshServer } from '../testbed/ssh-server.ts';
import { pullRequestPayload, startFakeGitHub, TOKEN } from '../forges/github/fake-github.ts';
import { startMoto, type Moto } from '../hosts/moto.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { one, two } from '../testbed/shared-clusters.ts';
import { ensureTools } from '../testbed/tools.ts';
import { createAwsWorld } from './harness/aws/aws-world.ts';
import { confined } from './harness/aws/lambda.ts';
import { configMap, secret } from './harness/objects.ts';
import { withSops } from './harness/sops.ts';
import { createWorld } from './harness/world.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.close());

test.each([
  ['Node 24', undefined],
  ["the tests' own Node", process.execPath],
])('under %s, a push, a pull request and a sweep go through the functions', async (_name, node) => {
  const { github, url, close } = await startFakeGitHub();
  onTestFinished(close);
  const auth = { username: 'x-access-token', password: TOKEN };
  const w = await createAwsWorld(moto, { node, auth, settings: { FERMATA_GITHUB_API_URL: url } });
  const { cloud } = w;
  const encrypt = await withSops(w);
  const ageKey = await readFile(w.env.SOPS_AGE_KEY_FILE, 'utf8');
  await cloud.addSecret('worker/sops-age-key', ageKey);
  await cloud.addSecret('worker/github-token', `${TOKEN}\n`);
  // The hub gets into `two` with no more than the documented RBAC gives it.
  await two.kubectl(['apply', '--server-side', '--filename', 'infra/rbac/service-account.yaml']);
  const token = await two.kubectl(['create', 'token', 'fermata-hub', '--namespace', 'fermata-system']);
  await cloud.addSecret('named/account', kubeconfigOf({ two: { ...two, token } }));

  const files = { 'values/web.yaml': await encrypt('password: hunter2-hunter2\n') };
  const state = (colour: string) => {
    const objects = [configMap('web', { colour }), secret('web', { password: '{{ .Values.password }}' })];
    return { files, releases: [w.release('web', objects, { valuesFiles: ['values/web.yaml'] })] };
  };
  const payload = await w.commit(state('blue'), { two: { secret: 'account' } });
  expect((await w.hook(payload, { secret: 'a wrong one' })).status).toBe(401);
  const { id: delivery, status } = await w.hook(payload, { form: true });
  expect(status).toBe(202);
  await cloud.drain();

  expect(await w.onBoth('web')).toEqual([['deployed'], ['deployed']]);
  expect(atob((await two.get('Secret', w.ns, 'web')).data.password)).toBe('hunter2-hunter2');
  expect(github.statuses.at(-1)).toMatchObject({ sha: payload.after, state: 'success' });
  const ofPasses = cloud.logs().filter(({ job }) => job === 'pass');
  expect(new Set(ofPasses.map(({ cluster }) => cluster))).toEqual(new Set(['one', 'two']));
  for (const line of ofPasses) expect(line).toMatchObject({ delivery, commit: payload.after });
  expect(ofPasses.filter(({ _aws }) => _aws)).toMatchObject(
    [0, 0].map((UnconvergedPasses) => ({ Hub: cloud.name, UnconvergedPasses })),
  );

  await w.repo.git('switch', '--create', 'green');
  const profile = await readFile(join(w.repo.dir, 'profiles/main.yaml'), 'utf8');
  github.pulls.set(7, {
    head: await w.repo.commit({ 'profiles/main.yaml': profile.replace('blue', 'green') }),
  });
  await w.remote.push('green:refs/pull/7/head');
  w.proxy.clear();
  expect((await w.hook(pullRequestPayload(7), { event: 'pull_request' })).status).toBe(202);
  await cloud.drain();

  expect(github.comments).toMatchObject([{ pull: 7, body: expect.stringMatching(/blue.*green/s) }]);
  expect(w.proxy.requests).toEqual([]);

  await one.patch('ConfigMap', w.ns, 'web', { data: { colour: 'red' } });
  await w.sweep();

  expect((await w.get('ConfigMap', 'web')).data.colour).toBe('blue');
  expect(await w.onBoth('web')).toEqual([['deployed'], ['deployed']]);
  expect(cloud.logs()).toContainEqual(expect.objectContaining({ Sweeps: 1 }));
  expect(new Set(cloud.deliveries.map(({ outcome }) => outcome))).toEqual(new Set(['done']));
  // Only the SDK's notice about Node 20 is not JSON.
  if (!node) expect(cloud.logs()).toHaveLength(cloud.lines.length);
  const said = JSON.stringify([cloud.lines, cloud.deliveries, cloud.template]);
  for (const value of ['hunter2', TOKEN, token, one.token, 'AGE-SECRET-KEY', await cloud.secret('webhook')])
    expect(said).not.toContain(value);
});

test('a function can write only to its temporary folder, and has no git', async () => {
  const { directory } = await createWorld();
  const { bwrap, node24: node } = await ensureTools(['bwrap', 'node24']);
  const task = join(inject('dist'), 'functions/worker');
  const [program, ...args] = confined({ bwrap, node, task, tmp: directory, layer: {} });
  const probe = `
    const tried = (action) => { try { action(); return 'done' } catch (error) { return error.code } };
    const folders = ['/tmp', '/var/task', '/', '/bin', '/dev', '/usr/lib'];
    const writes = folders.map((folder) => tried(() => fs.writeFileSync(folder + '/probe', '')));
    const gits = ['git', '/usr/bin/git', '/usr/lib/git-core/git'].map((git) => tried(() => child_process.execFileSync(git)));
    JSON.stringify({ writes, gits, node: process.versions.node })`;
  const { stdout } = await execa(program, [...args, '--print', probe]);

  expect(JSON.parse(stdout)).toEqual({
    writes: ['done', ...Array(5).fill('EROFS')],
    gits: Array(3).fill('ENOENT'),
    node: expect.stringMatching(/^24\./),
  });
});

test('only the worker holds code for Kubernetes, Helm or git, and the command starts without the AWS SDK', async () => {
  const markers = ['git-upload-pack', 'client-certificate-data', 'HELM_PLUGINS'];
  const found = async (path: string, texts: string[]) => {
    const code = await readFile(join(inject('dist'), path), 'utf8');
    return texts.filter((text) => code.includes(text));
  };
  expect(await found('functions/worker/index.mjs', markers)).toEqual(markers);
  for (const name of ['webhook', 'sweep', 'agent-api'])
    expect(await found(`functions/${name}/index.mjs`, markers), name).toEqual([]);

  const loadedWith = async (path: string, seen: Set<string>): Promise<Set<string>> => {
    const code = await readFile(join(inject('dist'), 'lib', path), 'utf8');
    for (const [, next] of code.matchAll(/(?:from|import) ?"\.\/([^"]+)"/g))
      if (!seen.has(next)) await loadedWith(next, seen.add(next));
    return seen;
  };
  const chunks = await readdir(join(inject('dist'), 'lib'));
  const hasSdk = async (entry: string) => {
    const first = chunks.find((name) => name.startsWith(`${entry}-`));
    const all = [...(await loadedWith(first, new Set([first])))];
    return (
      (await Promise.all(all.map((name) => found(`lib/${name}`, ['AWS4-HMAC-SHA256'])))).flat().length > 0
    );
  };
  expect(await Promise.all(['apply', 'serve', 'agent', 'eks'].map(hasSdk))).toEqual([
    false,
    false,
    false,
    true,
  ]);
});

test('the worker reads the repository and a source over SSH, builds with the layer, and plans a moved pin', async () => {
  const { github, url, close } = await startFakeGitHub();
  onTestFinished(close);
  const base = (at: string) => ({
    'kustomization.yaml': 'resources: [a.yaml]',
    'a.yaml': JSON.stringify(configMap('shared', { at })),
  });
  const [ssh, source] = await Promise.all([closing(startSshServer()), sourceRepository(base('first'))]);
  const settings = { FERMATA_GITHUB_API_URL: url, FERMATA_GITHUB_REPO: 'acme/fleet' };
  const w = await createAwsWorld(moto, { settings, addressOf: (dir) => ssh.url + dir });
  await w.cloud.addSecret('worker/forge-token', TOKEN);
  await w.cloud.addSecret('worker/ssh-key', ssh.login.sshKey);
  await w.cloud.addSecret('worker/ssh-known-hosts', ssh.login.knownHosts);
  await w.cloud.addSecret('named/key', JSON.stringify(ssh.login));
  const git = ssh.url + source.dir;
  const lockAt = (commit: string) => ({ 'fermata.lock': writeLockFile([{ git, ref: 'main', commit }]) });

  await w.push(
    {
      fleet: { registries: [{ url: ssh.url, secret: 'key' }] },
      config: [{ git, ref: 'main', namespace: w.ns }],
      releases: [
        w.release('web', [configMap('web')], {
          patches: [{ target: 'ConfigMap', merge: { data: { key: 'merged' } } }],
        }),
      ],
      files: lockAt(source.first),
    },
    {},
  );

  expect([(await w.get('ConfigMap', 'shared'))?.data, (await w.get('ConfigMap', 'web'))?.data]).toEqual([
    { at: 'first' },
    { key: 'merged' },
  ]);
  await w.repo.git('switch', '--create', 'moved');
  github.pulls.set(7, { head: await w.repo.commit(lockAt(await source.push(base('second')))) });
  await w.remote.push('moved:refs/pull/7/head');
  await w.hook(pullRequestPayload(7), { event: 'pull_request' });
  await w.cloud.drain();
  expect(github.comments).toMatchObject([{ body: expect.stringMatching(/main.*@\w{7}.*first.*second/s) }]);
});
