import { createHash } from 'node:crypto';
import { mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { expect, onTestFinished, test } from 'vitest';
import { installPrograms } from '../../infra/programs.ts';
import { writeFolder } from '../charts/charts.ts';
import { listenOnLoopback } from '../testbed/loopback.ts';

/** As much of a Linux program as says which machine it is for. */
const program = (name: string, machine = 0x3e) =>
  Buffer.concat([Buffer.from('\x7fELF'), Buffer.alloc(14), Buffer.from([machine, 0]), Buffer.from(name)]);
const sum = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

/** Stands in for the makers' hosts. */
async function setUp() {
  const folder = await mkdtemp(join(tmpdir(), 'fermata-programs-'));
  await writeFolder(folder, { 'linux-amd64/helm': program('helm') });
  const archive = await create({ cwd: folder, gzip: true }, ['linux-amd64']).concat();
  const files: Record<string, Buffer | string> = {
    '/helm.tar.gz': archive,
    '/helm.sha256sum': `${sum(archive)}  helm.tar.gz\n`,
    '/sops.amd64': program('sops'),
    '/kustomize': program('kustomize'),
    '/kustomize.txt': `${sum(program('kustomize'))}  kustomize\n`,
    '/sops.txt': `${sum(program('other'))}  sops.arm64\n${sum(program('sops'))}  sops.amd64\n`,
  };
  const asked: string[] = [];
  const { port, close } = await listenOnLoopback(
    createServer(({ url = '' }, response) => {
      asked.push(url);
      response.writeHead(url in files ? 200 : 404).end(files[url]);
    }),
  );
  onTestFinished(() => close().then(() => rm(folder, { recursive: true })));
  const host = `http://127.0.0.1:${port}`;
  const releases = {
    helm: { url: `${host}/helm.tar.gz`, checksums: `${host}/helm.sha256sum`, member: 'linux-amd64/helm' },
    sops: { url: `${host}/sops.amd64`, checksums: `${host}/sops.txt` },
    kustomize: { url: `${host}/kustomize`, checksums: `${host}/kustomize.txt` },
  };
  const bin = join(folder, 'bin');
  const install = (env = {}) =>
    installPrograms(bin, { env, releases, architecture: 'amd64', cacheDir: join(folder, 'cache') });
  return { files, asked, folder, bin, install };
}

test('downloads the programs once, and makes them executable', async () => {
  const { install, asked, bin } = await setUp();
  await install();
  await install();

  expect(asked).toHaveLength(6);
  for (const name of ['helm', 'sops', 'kustomize']) {
    expect(await readFile(join(bin, name))).toEqual(program(name));
    expect((await stat(join(bin, name))).mode & 0o777).toBe(0o755);
  }
});

test.each([
  ['an altered download', { '/sops.amd64': program('altered') }, 'does not match its published checksum'],
  [
    'a list without its checksum',
    { '/sops.txt': `${sum(program('sops'))}  sops.arm64` },
    'has no checksum for sops.amd64',
  ],
])('refuses %s, and keeps nothing of it', async (_case, change, reason) => {
  const { install, files, bin, folder } = await setUp();
  Object.assign(files, change);

  await expect(install()).rejects.toThrow(reason);
  expect(await readdir(bin)).toEqual(['helm']);
  expect(await readdir(join(folder, 'cache'))).toHaveLength(1);
});

test('takes the programs that the variables name, unless they are for another system', async () => {
  const { install, asked, folder, bin } = await setUp();
  const own = join(folder, 'own');
  await writeFile(own, program('own'));
  expect(await install({ FERMATA_HELM: own, FERMATA_SOPS: own })).toEqual({ leftOut: ['kustomize'] });
  expect([await readFile(join(bin, 'helm')), asked]).toEqual([program('own'), []]);

  for (const content of [program('own', 0xb7), '#!/bin/sh\nexec helm "$@"\n']) {
    await writeFile(own, content);
    await expect(install({ FERMATA_HELM: own })).rejects.toThrow('is not a program for linux/amd64');
  }
});
