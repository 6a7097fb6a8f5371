import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { parseRemoteReference } from '../../src/fleet/kustomize/remote-reference.ts';
import { readLockFile, writeLockFile, type Pin } from '../../src/fleet/lock-file.ts';
import { sha256 } from '../../src/json.ts';
import { startChartRepository } from '../charts/chart-repository.ts';
import { chartFiles } from '../charts/charts.ts';
import { answer, closing, folderOf, serve, type Routes } from '../charts/harness.ts';
import { fermata } from '../cli/run-in-process.ts';
import { refusalOf } from '../fleet/harness.ts';
import { scratchFolder } from '../preview/planning.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { ensureTools } from '../testbed/tools.ts';
import { createFleet, map, sourceRepository } from './harness.ts';

/** A fleet with a range, a branch and an address. */
async function floatingFleet() {
  const routes: Routes = { '/install.yaml': map('download', { at: 'first' }) };
  const [charts, git, web] = await Promise.all([
    closing(startChartRepository()),
    sourceRepository({ 'base/a.yaml': map('shared', { at: 'first' }) }),
    serve(routes),
  ]);
  const publish = async (version: string) => charts.publish(await folderOf(chartFiles('app', version)));
  await publish('1.0.0');
  const spec = {
    registries: [charts, git.server, web].map(({ url }) => ({ url, plainHttp: true })),
    releases: [
      { name: 'web', namespace: 'apps', chart: { repo: charts.url, name: 'app', version: '^1.0.0' } },
    ],
    config: [{ git: git.url, ref: 'main', path: 'base' }, { url: `${web.url}/install.yaml` }],
  };
  const moveAll = async () => {
    routes['/install.yaml'] = map('download', { at: 'second' });
    await publish('1.1.0');
    return git.push({ 'base/a.yaml': map('shared', { at: 'second' }) });
  };
  return { ...(await createFleet(spec)), spec, charts, git, web, routes, moveAll };
}

test('what is not pinned is invalid, and lock pins it', async () => {
  const fleet = await floatingFleet();
  const refused = await fleet.run('validate');
  expect([
    refused.code,
    refused.stderr.match(/is not pinned in fermata.lock\n.*\n\s+Run fermata lock/g)?.length,
  ]).toEqual([2, 3]);

  const { pins } = (await fleet.run('lock', '--output', 'json')).json();

  expect(pins).toMatchObject([
    { chart: 'app', range: '^1.0.0', version: '1.0.0' },
    { git: fleet.git.url, ref: 'main', commit: fleet.git.first },
    { digest: `sha256:${sha256(fleet.routes['/install.yaml'] as string)}` },
  ]);
  for (const { requests } of [fleet.charts, fleet.git.server, fleet.web]) requests.length = 0;
  fleet.emptyCache();
  expect(await fleet.run('validate')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Not built'),
  });
  expect([fleet.charts, fleet.git.server, fleet.web].flatMap(({ requests }): object[] => requests)).toEqual(
    [],
  );
});

test('lock keeps its pins and drops the unused, and --update moves those that it names', async () => {
  const fleet = await floatingFleet();
  await fleet.run('lock');
  const first = await fleet.lockFile();
  const commit = await fleet.moveAll();
  const changes = async (...flags: string[]) =>
    (await fleet.run('lock', '--output', 'json', ...flags)).json().changes;

  expect([await changes(), await fleet.lockFile()]).toEqual([[], first]);
  expect(await changes('--update', 'web')).toMatchObject([{ change: 'moved', from: '1.0.0', to: '1.1.0' }]);
  expect(await changes('--update', 'shared', 'app')).toMatchObject([{ change: 'moved', to: commit }]);
  expect(await fleet.run('lock', '--update', 'shard')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean shared?'),
  });
  expect(await changes('--update')).toMatchObject([
    { change: 'moved', source: `${fleet.web.url}/install.yaml` },
  ]);
  await fleet.write({ ...fleet.spec, config: [{ git: fleet.git.url, ref: commit }] });
  expect(await changes()).toMatchObject([{ change: 'dropped' }, { change: 'dropped' }]);
});

test('a source that cannot be read keeps its pin, and the others move', async () => {
  const fleet = await floatingFleet();
  await fleet.run('lock');
  await fleet.moveAll();
  fleet.routes['/install.yaml'] = answer(404);

  const ran = await fleet.run('lock', '--update');

  expect([ran.code, ran.stdout]).toEqual([
    1,
    expect.stringMatching(/failed .*install.yaml.*\n.*answered 404/),
  ]);
  expect(readLockFile(Buffer.from(await fleet.lockFile()))).toMatchObject([
    { version: '1.1.0' },
    {},
    { digest: expect.any(String) },
  ]);
});

test('a pin is neither moved to a commit that lacks its path, nor dropped for a misspelt ref', async () => {
  const fleet = await floatingFleet();
  await fleet.run('lock');
  const before = await fleet.lockFile();
  await fleet.git.push({ base: null, 'renamed/a.yaml': map('shared') });

  expect([(await fleet.run('lock', '--update', 'shared')).code, await fleet.lockFile()]).toEqual([1, before]);
  await fleet.write({ ...fleet.spec, config: [{ git: fleet.git.url, ref: 'mian' }] });
  expect([(await fleet.run('lock')).code, await fleet.lockFile()]).toEqual([1, before]);

  await fleet.repo.write({ 'fermata.lock': `<<<<<<< HEAD\n${before}` });
  expect((await fleet.run('validate', '--output', 'json')).json().problems).toMatchObject([
    { message: 'has a merge conflict' },
  ]);
});

test('a plan shows what moved pins change', async () => {
  const fleet = await floatingFleet();
  await fleet.run('lock');
  await fleet.repo.commit();
  const commit = await fleet.moveAll();
  expect((await fleet.run('plan', '--exit-code')).code).toBe(0);

  await fleet.run('lock', '--update');
  const { stdout } = await fleet.run('plan');

  expect(stdout).toContain('1.0.0 → 1.1.0');
  expect(stdout).toContain(`main@${fleet.git.first.slice(0, 7)} → main@${commit.slice(0, 7)}`);
  expect(stdout.match(/data\.at: .*first.* → .*second/g), stdout).toHaveLength(2);
  // The address no longer has the old content.
  fleet.emptyCache();
  expect((await fleet.run('plan')).stdout).toMatch(
    /no diff, since the old version .*install.yaml has the digest/,
  );
});

test('remote bases are pinned at any depth, and built from their pins', async () => {
  const [inner, web] = await Promise.all([
    sourceRepository({
      'kustomization.yaml': 'resources: [a.yaml]',
      'a.yaml': map('inner', { at: 'first' }),
    }),
    serve({ '/w.yaml': map('web') }),
  ]);
  const outer = await sourceRepository({
    'apps/base/kustomization.yaml': `resources: [../a.yaml, "${inner.url}", "${web.url}/w.yaml"]`,
    'apps/a.yaml': map('outer'),
  });
  const fleet = await createFleet({
    registries: [inner.entry, outer.entry, { url: web.url, plainHttp: true }],
    config: ['prod'],
    files: {
      'prod/kustomization.yaml': `resources: ["${outer.url}//apps/base?ref=${outer.first}"]\nnamePrefix: p-`,
    },
  });
  expect((await fleet.run('render')).stderr).toMatch(/HEAD of .* is not pinned/);

  expect((await fleet.run('lock', '--output', 'json')).json().pins).toMatchObject([
    { git: inner.url, ref: 'HEAD', via: outer.url, commit: inner.first },
    { url: `${web.url}/w.yaml`, via: outer.url },
  ]);
  await inner.push({ 'a.yaml': map('inner', { at: 'second' }) });
  fleet.emptyCache();
  const digest = async () => (await fleet.run('validate', '--output', 'json')).json().clusters[0].digest;
  const before = await digest();

  expect(await fleet.objects()).toMatchObject([
    { metadata: { name: 'p-inner' }, data: { at: 'first' } },
    {},
    { metadata: { name: 'p-web' } },
  ]);
  await fleet.run('lock', '--update', inner.url);
  expect([(await fleet.objects())[0].data.at, (await digest()) === before]).toEqual(['second', false]);
});

test.each([
  [
    'https://github.com/acme/apps//deploy/base?ref=v1&timeout=90',
    'https://github.com/acme/apps',
    'v1',
    'deploy/base',
  ],
  ['github.com/acme/apps/deploy?ref=v1', 'https://github.com/acme/apps', 'v1', 'deploy'],
  ['https://github.com/acme/apps/deploy/', 'https://github.com/acme/apps', 'HEAD', 'deploy'],
  [
    'https://git.example.com/a/b/c.git/deploy?version=main',
    'https://git.example.com/a/b/c.git',
    'main',
    'deploy',
  ],
  ['https://dev.example.com/a/b/_git/c/deploy', 'https://dev.example.com/a/b/_git/c', 'HEAD', 'deploy'],
  ['git::ssh://git@git.example.com:2222/a/b.git', 'ssh://git@git.example.com:2222/a/b.git', 'HEAD', '.'],
  ['git@git.example.com:a/b/deploy?ref=a%2Fb', 'git@git.example.com:a/b', 'a/b', 'deploy'],
  ['https://github.com/acme/apps/releases/download/v1/install.yaml'],
  ['https://downloads.example.com/install/stable'],
])('a kustomization may name %s', (text, git?, ref?, path?) => {
  expect(parseRemoteReference(text, true, { file: 'k' })).toEqual(git ? { git, ref, path } : { url: text });
});

describe('the file', () => {
  const pin = (chart: string, version = '1.0.0'): Pin => ({
    chart,
    repo: 'https://charts.example.com',
    range: '^1',
    version,
  });
  const FILE = writeLockFile([pin('a')]);

  test('opens from format 1, and is written as it was', async () => {
    const bytes = await readFile('test/formats/fixtures/fermata.v1.lock');
    const pins = readLockFile(bytes);
    expect([pins.length, writeLockFile(pins.reverse())]).toEqual([4, bytes.toString()]);
  });

  test('is merged by git where two branches move neighbours, and one adds a pin between', async () => {
    const repo = await createRepo(scratchFolder());
    const commit = (...pins: Pin[]) => repo.commit({ 'fermata.lock': writeLockFile(pins) });
    await commit(pin('a'), pin('c'));
    await repo.git('switch', '--create', 'other');
    await commit(pin('a', '1.1.0'), pin('c'));
    await repo.git('switch', 'main');
    await commit(pin('a'), pin('b'), pin('c', '1.2.0'));

    await repo.git('merge', 'other', '--message', 'Merge');

    expect(`${await repo.git('show', 'HEAD:fermata.lock')}\n`).toBe(
      writeLockFile([pin('a', '1.1.0'), pin('b'), pin('c', '1.2.0')]),
    );
  });

  test.each([
    [FILE.replace('pins:\n', 'pins:\n<<<<<<< HEAD\n'), 'fermata.lock:4: has a merge conflict'],
    [FILE.replace('version: 1\n', 'version: 2\n'), 'Upgrade Fermata'],
    [writeLockFile([pin('a', '2.0.0')]), 'is not in the range ^1'],
    [writeLockFile([pin('a'), pin('a', '1.1.0')]), 'a second time'],
    [FILE.replace(/ {2}version.*/, ''), 'pins[0].version: is missing'],
  ])('is refused with the cause: %#', (text, message) => {
    expect(refusalOf(() => readLockFile(Buffer.from(text)))).toContain(message);
  });
});

test('the example is valid', async () => {
  const env = {
    FERMATA_KUSTOMIZE: (await ensureTools(['kustomize'])).kustomize,
    FERMATA_CACHE_DIR: scratchFolder(),
  };
  expect(await fermata(['validate', '--repo', 'examples/sources'], env)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('8 releases on 2 clusters'),
  });
});
