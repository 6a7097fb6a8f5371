import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { explain } from '../../src/errors.ts';
import { parseSshAddress } from '../../src/fleet/addresses.ts';
import { knownKeys } from '../../src/git/ssh/known-hosts.ts';
import { filesOf, servedRepo } from '../git/remote-fixture.ts';
import { readHostedRepo } from '../../src/forges/settings.ts';
import { scratchFolder } from '../preview/planning.ts';
import { startSshServer, type SshServer } from '../testbed/ssh-server.ts';
import { ensureTools } from '../testbed/tools.ts';
import { createFleet, map, sourceRepository } from './harness.ts';

let ssh: SshServer;
beforeAll(async () => void (ssh = await startSshServer()), 300_000);
afterAll(() => ssh.close());

type Variables = (
  knownHosts?: string,
  key?: SshServer['keys']['user'],
) => Promise<Record<string, string | undefined>>;

describe.each<[string, Variables]>([
  ['the ssh program', async (knownHosts, key) => ({ GIT_SSH_COMMAND: await ssh.command(knownHosts, key) })],
  [
    'a key of its own',
    async (knownHosts = ssh.login.knownHosts, key = ssh.keys.user) => ({
      FERMATA_SSH_KEY: key.secret.trim(),
      FERMATA_SSH_KNOWN_HOSTS: knownHosts,
    }),
  ],
])('with %s', (_, variables) => {
  async function opened(...access: Parameters<Variables>) {
    const served = await servedRepo({ 'a.txt': 'one' });
    return {
      ...served,
      remote: served.open({ url: ssh.url + served.published.dir, env: await variables(...access) }),
    };
  }

  test('the profile repository is read at its head, at a later one and at an earlier commit, and merged', async () => {
    const { remote, push, first, repo, published } = await opened();
    const textAt = async (ref: string) => (await filesOf((await remote.at(ref)).tree))['a.txt'].slice(41);
    await push({ 'a.txt': 'two' });
    expect(await textAt('main')).toBe('two');
    await push({ 'a.txt': 'three' });
    expect([await textAt('HEAD'), await textAt(first)]).toEqual(['three', 'one']);

    await repo.git('switch', '--create', 'topic', first);
    const commit = await repo.commit({ 'b.txt': 'new' });
    await published.push('topic:refs/pull/1/head');
    const request = { branch: 'main', commit, signal: new AbortController().signal };
    expect(await remote.merging(request, async ({ ancestor }) => ancestor.commit)).toBe(first);
  });

  test('a host that is known by another of its keys is accepted', async () => {
    const { remote, first } = await opened(ssh.known(ssh.keys.secondHost));
    expect((await remote.at('main')).commit).toBe(first);
  });

  test.each<[string, () => Parameters<Variables>, RegExp]>([
    ['an unknown host', () => [''], /host key of 127.0.0.1 is not known, or has changed/],
    [
      'a changed host key',
      () => [ssh.known(ssh.keys.stranger)],
      /host key of 127.0.0.1 is not known, or has changed/,
    ],
    ['a revoked host key', () => [`${ssh.login.knownHosts}@revoked * ${ssh.keys.host.open}`], /host key/],
    [
      'a key that the server does not know',
      () => [undefined, ssh.keys.stranger],
      /accepts none|does not accept/,
    ],
  ])('%s is refused, and not tried again', async (_, access, message) => {
    const { remote } = await opened(...access());
    const before = ssh.seen.connections;
    expect(await remote.at('main').catch(explain)).toMatch(message);
    expect(ssh.seen.connections - before).toBeLessThan(2);
  });

  test("a missing repository is refused in the server's words", async () => {
    const { open } = await opened();
    const remote = open({ url: `${ssh.url}/none.git`, env: await variables() });
    expect(await remote.at('main').catch(explain)).toContain('does not appear to be a git repository');
  });
});

test('a source is locked, and fetched at its pin after its branch has moved, with the key of its entry', async () => {
  const git = await sourceRepository({ 'a.yaml': map('a', { at: 'first' }) });
  const login = { ...ssh.login, sshKey: ssh.keys.locked.secret, password: 'a passphrase' };
  const fleet = await createFleet({
    registries: [{ url: ssh.url, secret: 'key' }],
    config: [{ git: ssh.url + git.dir, ref: 'main' }],
    files: { 'secrets/key': JSON.stringify(login) },
  });
  expect(await fleet.run('lock')).toMatchObject({ code: 0 });
  await git.push({ 'a.yaml': map('a', { at: 'second' }) });
  fleet.emptyCache();

  expect(await fleet.objects()).toMatchObject([{ data: { at: 'first' } }]);
});

test('known hosts are read as ssh reads them', async () => {
  const file = join(scratchFolder(), 'known_hosts');
  await writeFile(file, `git.example.com ${ssh.keys.host.open}[git.example.com]:2222 ${ssh.keys.user.open}`);
  const keygen = (await ensureTools(['ssh-keygen']))['ssh-keygen'];
  await execa(keygen, ['-H', '-f', file]);
  const text = `${await readFile(file, 'utf8')}# git.example.com a comment\r\n*.example.com,!old.example.com ${ssh.keys.stranger.open}`;
  await writeFile(file, text);

  for (const [address, name] of [
    ['git@GIT.example.com:a', 'git.example.com'],
    ['ssh://git.example.com:2222/a', '[git.example.com]:2222'],
    ['git@old.example.com:a', 'old.example.com'],
  ]) {
    const { stdout } = await execa(keygen, ['-F', name, '-f', file], { reject: false });
    expect(knownKeys(text, parseSshAddress(address) as any).map(({ base64 }) => base64)).toEqual(
      stdout.match(/AAAAC3\S+/g) ?? [],
    );
  }
});

test.each([
  'ssh://-oProxyCommand=x/a',
  '-o@host:a',
  "git@host:a';b",
  'git@host:-a',
  'git@host:a/../b',
  'ssh://git:word@host/a',
  'git@host:a b',
])('%s is no address', (text) => {
  expect(parseSshAddress(text)).toBeUndefined();
});

test.each(['git@github.com:acme/fleet.git', 'ssh://git@github.com:22/acme/fleet'])(
  "the hub knows its repository's name from %s",
  (url) => {
    expect(readHostedRepo({}, url).repoName).toBe('acme/fleet');
  },
);
