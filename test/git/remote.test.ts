import { randomBytes } from 'node:crypto';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import type { Snapshot } from '../../src/git/repository.ts';
import { Http } from '../../src/http/http.ts';
import { filesOf, servedRepo } from './remote-fixture.ts';

const textOf = async ({ tree }: Snapshot) => Buffer.from(await tree.read('a')).toString();

test('a branch, a tag, HEAD and a hash name their commits, under the root', async () => {
  const { repo, published, first, push, open } = await servedRepo({ 'deploy/a': 'old', other: '' });
  await repo.git('tag', '--annotate', '--message', 'v1', 'v1');
  await published.push('v1');
  const second = await push({ 'deploy/a': 'new' });
  const remote = open({ root: 'deploy' });
  const snapshots = await Promise.all(
    ['main', 'refs/heads/main', 'HEAD', 'v1', first].map((ref) => remote.at(ref)),
  );
  expect(snapshots.map(({ commit }) => commit)).toEqual([second, second, second, first, first]);
  expect(await Promise.all(snapshots.map(textOf))).toEqual(['new', 'new', 'new', 'old', 'old']);
});

test.each([
  ['f'.repeat(40), 'cannot fetch ffff'],
  ['mai', 'has no mai'],
])('the unknown %s is an error, and breaks nothing that is being read', async (ref, message) => {
  const { open, push } = await servedRepo({ a: 'old' });
  const remote = open();
  const held = await remote.at('main');
  await expect(remote.at(ref)).rejects.toMatchObject({
    code: 'git',
    message: expect.stringContaining(message),
  });
  await push({ a: 'new' });
  expect([await textOf(await remote.at('main')), await textOf(held)]).toEqual(['new', 'old']);
});

test('a server that is down is an error, never the last known head', async () => {
  const { open, server, first } = await servedRepo({ a: 'old' });
  const remote = open();
  await remote.at('main');
  await server.close();
  await expect(remote.at('main')).rejects.toMatchObject({
    code: 'git',
    hint: expect.stringContaining('server is up'),
  });
  expect(await textOf(await remote.at(first))).toBe('old');
});

test('a token or a login in the address opens a private repository, and no error shows either', async () => {
  const { open, published, server } = await servedRepo(
    { a: 'private' },
    { auth: { username: 'x-access-token', password: 'p@ss' } },
  );
  const withLogin = (password: string) => ({
    url: published.url.replace('//', `//x-access-token:${password}@`),
  });
  for (const access of [{ token: async () => 'p@ss' }, withLogin('p%40ss')])
    expect(await textOf(await open(access).at('main'))).toBe('private');

  server.requests.length = 0;
  for (const access of [{}, { token: async () => 'mistaken' }, withLogin('mistaken')]) {
    const error = await open(access)
      .at('main')
      .catch((error) => error);
    expect(error.hint).toContain('FERMATA_GITHUB_TOKEN');
    expect(inspect(error, { depth: 10 })).not.toContain('mistaken');
  }
  expect(server.requests).toHaveLength(3);
});

test('after the first, a push takes one request to find and one to fetch, and the server checks each', async () => {
  const auth = { username: 'x-access-token', password: 'valid' };
  const { open, server, push } = await servedRepo({ a: 'old' }, { auth });
  let token = 'valid';
  const remote = open({ token: async () => token });
  await remote.at('main');
  await push({ a: 'new' });
  server.requests.length = 0;
  expect([await textOf(await remote.at('main')), server.requests.length]).toEqual(['new', 2]);
  token = 'revoked';
  await expect(remote.at('main')).rejects.toMatchObject({ hint: expect.stringContaining('may read') });
});

test('a server that goes back to the old protocol is followed after one error, and never seen stale', async () => {
  const { open, push } = await servedRepo({ a: 'old' });
  const http = new Http({});
  const remote = open({ http });
  await remote.at('main');
  const fetch = http.fetch.bind(http);
  http.fetch = (url, init, bounds) =>
    fetch(url, { ...init, headers: { ...init.headers, 'Git-Protocol': 'version=0' } }, bounds);
  await expect(remote.at('refs/heads/main')).rejects.toMatchObject({ code: 'git' });
  for (const a of ['new', 'newer']) {
    await push({ a });
    expect(await textOf(await remote.at('main'))).toBe(a);
  }
});

test('a repository that was empty at the first fetch is read once it has commits', async () => {
  const { open, server, repo, first } = await servedRepo({ a: 'text' });
  const empty = await server.publish(repo, 'acme/empty');
  const remote = open({ url: empty.url });
  await expect(remote.at(first)).rejects.toMatchObject({ code: 'git' });
  await empty.push();
  expect(await textOf(await remote.at(first))).toBe('text');
});

test('only the difference is downloaded, and nothing for a commit that is held', async () => {
  const { open, repo, push, server } = await servedRepo({ a: 'old', bulk: randomBytes(500_000) });
  const remote = open();
  const downloaded = async () => {
    await filesOf((await remote.at('main')).tree);
    return server.requests.splice(0).reduce((sum, { bytes = 0 }) => sum + bytes, 0);
  };
  expect(await downloaded()).toBeGreaterThan(500_000);
  for (const a of ['new', 'newer']) {
    await repo.commit({ other: a });
    await push({ a });
    expect(await downloaded()).toBeLessThan(3000);
  }
  expect(await downloaded()).toBeLessThan(500);
});

test('files stay whole through a revert, a long push and a force push', async () => {
  const { open, repo, published, push, first } = await servedRepo({ a: 'first', 'deep/b': 'kept' });
  const remote = open();
  const expectHead = async (text: string) =>
    expect(await filesOf((await remote.at('main')).tree)).toEqual({
      a: expect.stringContaining(` ${text}`),
      'deep/b': expect.stringContaining(' kept'),
    });
  await expectHead('first');
  for (const a of ['second', 'first']) {
    await push({ a });
    await expectHead(a);
  }
  for (let n = 0; n < 12; n++) await repo.commit({ a: `step ${n}` });
  await published.push();
  await expectHead('step 11');
  await repo.git('reset', '--hard', first);
  await repo.commit({ a: 'rewritten' });
  await published.push('main', { force: true });
  await expectHead('rewritten');
});

test('a broken mirror fails its read, is replaced, and is removed', async () => {
  const { open, directory } = await servedRepo({ a: 'text' });
  const remote = open();
  const { tree } = await remote.at('main');
  const [mirror] = await readdir(directory);
  await rm(join(directory, mirror, 'objects'), { recursive: true });

  await expect(tree.read('a')).rejects.toMatchObject({ code: 'git' });
  expect(await textOf(await remote.at('main'))).toBe('text');
  await remote.close();
  expect(await readdir(directory)).toEqual([]);
});
