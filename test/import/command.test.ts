import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { save } from '../../src/import/write/save.ts';
import { writeFolder } from '../charts/charts.ts';
import { fermata } from '../cli/run-in-process.ts';
import * as k from '../e2e/harness/objects.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { CHART, documents, importing, scratchFolder } from './harness.ts';
import { toolsEnv } from './tools-env.ts';

const app = (source: object) =>
  documents(
    k.object('argoproj.io/v1alpha1', 'Application', 'web', {
      spec: { destination: { name: 'one', namespace: 'apps' }, source },
    }),
  );
const GOOD = app({ repoURL: 'https://charts.example.com', chart: 'web', targetRevision: '1.0.0' });
const bomb = [
  'a: &a [x, x, x, x, x, x, x, x, x]',
  ...[...'bcdefghi'].map(
    (name, at) => `${name}: &${name} [${Array(9).fill(`*${'abcdefgh'[at]}`).join(', ')}]`,
  ),
].join('\n');

test.each(['flux', 'helmfile', 'argocd', 'sveltos'])(
  'a folder with nothing of %s is refused',
  async (tool) => {
    const { code, result, paths } = await importing(tool, { 'README.md': 'Nothing here.' });
    expect([code, result.error.message, paths]).toEqual([2, expect.stringContaining('has no'), []]);
  },
);

test.each([
  ['broken YAML', 'kind: Application\n  spec: [', /^bad.yaml:\d: /],
  ['aliases that expand without end', `kind: Application\n${bomb}`, /^bad.yaml:\d+: .*aliases/],
  ['a file past the limit', `kind: Application\n#${'x'.repeat(17 * 2 ** 20)}`, /over the limit of 16 MiB/],
])('%s is named; alone it writes nothing', async (_, text, problem) => {
  const [alone, beside] = [
    await importing('argocd', { 'bad.yaml': text }),
    await importing('argocd', { 'bad.yaml': text, 'good.yaml': GOOD }),
  ];
  expect([alone.code, alone.problems, await readdir(alone.folder)]).toEqual([
    2,
    [expect.stringMatching(problem)],
    expect.not.arrayContaining(['fleet']),
  ]);
  expect([beside.code, beside.statuses]).toEqual([1, ['one apps/web converted']]);
});

test('a file as Windows saves it gives the same repository', async () => {
  const saved = Buffer.from(`\ufeff${GOOD.replaceAll('\n', '\r\n')}`, 'utf16le');
  const [clean, other] = [
    await importing('argocd', { 'app.yaml': GOOD }),
    await importing('argocd', { 'app.yaml': saved }),
  ];
  expect(await other.text('profiles/web.yaml')).toBe(await clean.text('profiles/web.yaml'));
});

test('--out may be empty, and is never overwritten or left half written', async () => {
  const folder = await scratchFolder();
  const [source, out] = [await writeFolder(join(folder, 'old'), { 'app.yaml': GOOD }), join(folder, 'out')];
  const run = () => fermata(['import', 'argocd', source, '--out', out], { HOME: folder });
  await mkdir(out);
  expect((await run()).code).toBe(0);
  await writeFile(join(out, 'fermata.yaml'), 'mine');
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining('exists already') });

  const files = new Map([
    ['a', Buffer.from('')],
    ['a/b', Buffer.from('')],
  ]);
  await expect(save(join(folder, 'half'), files, new AbortController().signal)).rejects.toThrow(
    'cannot write',
  );
  await expect(
    save(out, new Map([['fermata.yaml', Buffer.from('')]]), new AbortController().signal),
  ).rejects.toThrow('cannot write');
  expect((await readdir(folder)).filter((name) => name !== '.cache')).toEqual(['old', 'out']);
});

test('in a clone, its origin tells which sources are its own, and a tag is read from git', async () => {
  const folder = await scratchFolder();
  const repo = await createRepo(join(folder, 'clone'));
  await repo.git('remote', 'add', 'origin', 'git@git.example.com:acme/apps.git');
  await repo.commit({ ...CHART, 'charts/app/prod.yaml': 'at: tag\n' });
  await repo.git('tag', 'v1');
  const source = {
    repoURL: 'https://git.example.com/acme/apps',
    path: 'charts/app',
    targetRevision: 'v1',
    helm: { valueFiles: ['prod.yaml'] },
  };
  await repo.commit({ 'charts/app/prod.yaml': 'at: head\n', 'argo/web.yaml': app(source) });

  expect(
    (
      await fermata(
        ['import', 'argocd', join(repo.dir, 'argo'), '--out', join(folder, 'out')],
        await toolsEnv(folder),
      )
    ).code,
  ).toBe(0);
  expect(await readFile(join(folder, 'out/values/web.yaml'), 'utf8')).toBe('at: tag\n');
});
