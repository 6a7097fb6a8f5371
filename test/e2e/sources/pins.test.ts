import { describe, expect, test } from 'vitest';
import { startChartRepository } from '../../charts/chart-repository.ts';
import { writeFolder } from '../../charts/charts.ts';
import { createSigner } from '../../charts/cosign.ts';
import { ACCOUNT, answer, closing, folderOf, serve, type Routes } from '../../charts/harness.ts';
import { startOciRegistry } from '../../charts/oci-registry.ts';
import { sourceRepository } from '../../sources/harness.ts';
import { startSshServer } from '../../testbed/ssh-server.ts';
import * as k from '../harness/objects.ts';
import { documents, MODES } from '../harness/world.ts';
import { sourcesWorld } from './sources-world.ts';

const chartOf = (name: string, version: string, at = version) => ({
  'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name, version }),
  'templates/a.yaml': documents(k.configMap(name, { at })),
});
const inGit = (at: string) => ({
  'policies/a.yaml': documents(k.configMap('policy', { at })),
  ...Object.fromEntries(
    Object.entries(chartOf('api', '1.0.0', at)).map(([path, text]) => [`charts/api/${path}`, text]),
  ),
});

describe.each(MODES)('in %s mode', (mode) => {
  async function pinnedWorld() {
    const routes: Routes = {
      '/a.yaml': documents(k.configMap('download', { at: 'first' }), k.configMap('extra')),
    };
    const [w, charts, git, web] = await Promise.all([
      sourcesWorld(mode),
      closing(startChartRepository()),
      sourceRepository(inGit('first'), { auth: ACCOUNT }),
      serve(routes),
    ]);
    await charts.publish(await folderOf(chartOf('app', '1.0.0', 'first')));
    await writeFolder(w.directory, { 'secrets/git': JSON.stringify(ACCOUNT) });
    const state = (local = 'first') => ({
      fleet: {
        registries: [
          { ...git.entry, secret: 'git' },
          ...[charts, web].map(({ url }) => ({ url, plainHttp: true })),
        ],
      },
      profiles: {
        range: {
          releases: [w.release('app', [], { chart: { repo: charts.url, name: 'app', version: '^1' } })],
        },
        git: {
          config: [{ git: git.url, ref: 'main', path: 'policies', namespace: w.ns }],
          releases: [w.release('api', [], { chart: { git: git.url, ref: 'main', path: 'charts/api' } })],
        },
        web: { config: [{ url: `${web.url}/a.yaml`, namespace: w.ns }] },
        local: { releases: [w.release('local', [k.configMap('local', { at: local })])] },
      },
    });
    await w.lock(state());
    await w.converge();
    const running = () =>
      Promise.all(
        ['app', 'api', 'policy', 'download'].map(async (name) => (await w.get('ConfigMap', name)).data.at),
      );
    return { w, charts, git, web, routes, state, running };
  }

  test('nothing moves without a commit, and a pass with no change fetches nothing', async () => {
    const { w, charts, git, web, routes, running } = await pinnedWorld();
    await charts.publish(await folderOf(chartOf('app', '1.1.0', 'second')));
    await git.push(inGit('second'));
    routes['/a.yaml'] = documents(k.configMap('download', { at: 'second' }));
    for (const { requests } of [charts, git.server, web]) requests.length = 0;
    w.emptyCache();
    await w.helmRuns();

    await w.converge();
    expect([charts.requests, git.server.requests, web.requests, await w.helmRuns()]).toEqual([
      [],
      [],
      [],
      [],
    ]);

    // A sweep needs the objects, and the address no longer has them.
    const swept = await w.sweep();
    expect([swept.code, swept.output]).toEqual([1, expect.stringContaining('but fermata.lock pins')]);
    expect([await running(), await w.uids('ConfigMap/extra')]).toEqual([
      Array(4).fill('first'),
      [expect.any(String)],
    ]);

    await w.lock(undefined, '--update');
    await w.converge();
    expect([await running(), await w.get('ConfigMap', 'extra')]).toEqual([
      Array(4).fill('second'),
      undefined,
    ]);

    await git.push({ 'README.md': 'Only this changes.' });
    await w.lock(undefined, '--update');
    w.proxy.clear();
    await w.converge();
    expect([w.writes(), await w.revisions('api')]).toEqual([[], ['superseded', 'deployed']]);
  });

  test('a source that differs from its pin, is empty or is down holds what needs it, prunes nothing, and all else goes on', async () => {
    const { w, git, routes, state, running } = await pinnedWorld();
    await git.push(inGit('second'));
    const pinned = (routes['/a.yaml'] = documents(k.configMap('download', { at: 'second' })));
    await w.lock(state('second'), '--update');
    await git.server.close();

    for (const [route, reason] of [
      [documents(k.configMap('other')), 'but fermata.lock pins'],
      ['', 'is empty'],
      [answer(500), 'answered 500'],
    ] as const) {
      routes['/a.yaml'] = route;
      const { code, items } = await w.apply();
      expect([code, ...items.map(({ state, reason }: any) => [state, reason]).sort()]).toEqual([
        1,
        ...Array(2).fill(['held', expect.stringMatching(`${reason}|Cannot fetch`)]),
        ['ready', undefined],
        ['ready', undefined],
        ['suspended', expect.stringContaining('Cannot fetch')],
      ]);
      expect(items.map((item: any) => item.reason).join()).toContain(reason);
      expect([
        await running(),
        (await w.get('ConfigMap', 'local')).data.at,
        await w.uids('ConfigMap/extra'),
      ]).toEqual([Array(4).fill('first'), 'second', [expect.any(String)]]);
    }
    routes['/a.yaml'] = pinned;
    await w.apply();
    expect(await running()).toEqual(['first', 'first', 'first', 'second']);
  });

  test('a chart is installed only once it is signed', async () => {
    const [w, registry, signer] = await Promise.all([
      sourcesWorld(mode),
      closing(startOciRegistry()),
      createSigner(),
    ]);
    await registry.publish(await folderOf(chartOf('app', '1.0.0')));
    const refused = await w.apply({
      fleet: { registries: [{ url: registry.url, plainHttp: true, cosign: { key: 'keys/cosign.pub' } }] },
      files: { 'keys/cosign.pub': signer.key },
      releases: [w.release('app', [], { chart: { repo: registry.url, name: 'app', version: '1.0.0' } })],
    });
    expect([refused.item('app').reason, await w.revisions('app')]).toEqual([
      expect.stringContaining('is not signed'),
      [],
    ]);

    await signer.sign(`${registry.url}/app:1.0.0`);

    expect((await w.converge()).item('app').action).toBe('install');
  });
});

test('a new address for the same objects takes them over, and the old entry stays until it has', async () => {
  const routes: Routes = {
    '/v1.yaml': documents(k.configMap('a'), k.configMap('old')),
    '/v2.yaml': documents(k.configMap('a', { at: 'v2' })),
  };
  const [w, web] = await Promise.all([sourcesWorld(), serve(routes)]);
  const state = (file: string) => ({
    fleet: { registries: [{ url: web.url, plainHttp: true }] },
    config: [{ url: `${web.url}/${file}`, namespace: w.ns }],
  });
  await w.lock(state('v1.yaml'));
  await w.converge();
  const uids = await w.uids('ConfigMap/a', 'ConfigMap/old');
  await w.lock(state('v2.yaml'));
  const second = routes['/v2.yaml'];

  routes['/v2.yaml'] = answer(404);
  expect([(await w.apply()).code, await w.uids('ConfigMap/a', 'ConfigMap/old')]).toEqual([1, uids]);

  routes['/v2.yaml'] = second;
  await w.converge();
  expect([await w.uids('ConfigMap/a'), await w.get('ConfigMap', 'old')]).toEqual([[uids[0]], undefined]);
});

test('the command reads the profile repository and a source over SSH, and doctor tries the source', async () => {
  const [w, ssh, git] = await Promise.all([
    sourcesWorld(),
    closing(startSshServer()),
    sourceRepository(inGit('first')),
  ]);
  await writeFolder(w.directory, { 'secrets/key': JSON.stringify(ssh.login) });
  w.env.GIT_SSH_COMMAND = await ssh.command();
  await w.lock({
    fleet: { registries: [{ url: ssh.url, secret: 'key' }] },
    releases: [w.release('api', [], { chart: { git: ssh.url + git.dir, path: 'charts/api' } })],
  });

  await w.converge(undefined, '--repo', ssh.url + w.repo.dir);

  expect((await w.get('ConfigMap', 'api')).data.at).toBe('first');
  await writeFolder(w.directory, {
    'secrets/key': JSON.stringify({ ...ssh.login, knownHosts: ssh.known(ssh.keys.stranger) }),
  });
  expect((await w.fermata('doctor')).stdout).toMatch(/failed +source .*host key of 127.0.0.1 is not known/);
});
