import { cp, readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { createRepo, type GitRepo } from '../testbed/git-repo.ts';
import { one } from '../testbed/shared-clusters.ts';
import { ensureTools } from '../testbed/tools.ts';
import * as k from './harness/objects.ts';
import { createWorld, document, documents } from './harness/world.ts';

const PARTS = ['tsconfig.json', 'README.md', 'LICENSE', 'functions', 'schemas', 'scripts', 'src'];
/** Borrows this checkout's dependencies, so that no registry is asked. Like `npm ci`, it refuses to be global. */
const DEPS = `test "$npm_config_global" != true && ln -sfn '${resolve('node_modules')}' node_modules`;

type Npm = (...args: string[]) => Promise<string>;

test.each<[string, (source: GitRepo, npm: Npm) => Promise<string>]>([
  ['npm pack', async ({ dir }, npm) => join(dir, await npm('pack', '--silent'))],
  ['a git URL', async ({ dir }) => `git+file://${dir}`],
])(
  'installed from %s, the package holds only what it needs, and runs a first fleet with an overlay',
  async (_, addressOf) => {
    const w = await createWorld();
    // Packing builds, so it works on a copy and leaves the checkout's dist alone.
    const source = await createRepo(join(w.directory, 'source'));
    for (const part of PARTS) await cp(part, join(source.dir, part), { recursive: true });
    await source.commit({
      'package.json': JSON.stringify({ ...manifest, scripts: { ...manifest.scripts, deps: DEPS } }),
    });
    const env = { PATH: process.env.PATH, HOME: w.directory, npm_config_offline: 'true' };
    const npm: Npm = async (...args) =>
      (await execa('npm', args, { cwd: source.dir, env, extendEnv: false })).stdout;
    const prefix = join(w.directory, 'installed');

    await npm('install', '--global', '--prefix', prefix, await addressOf(source, npm));

    const installed = join(prefix, 'lib/node_modules/fermata-gitops');
    expect(await readdir(installed)).toEqual(['LICENSE', 'README.md', 'dist', 'package.json', 'schemas']);
    expect(await readdir(join(installed, 'dist'))).toEqual(['fermata.js', 'lib']);

    const repo = await createRepo(join(w.directory, w.ns));
    const FERMATA_KUSTOMIZE = (await ensureTools(['kustomize'])).kustomize;
    const fermata = (...args: string[]) =>
      execa(join(prefix, 'bin/fermata'), args, {
        cwd: repo.dir,
        env: { ...w.env, FERMATA_KUSTOMIZE },
        extendEnv: false,
      });
    await fermata('init', '--context', 'one');
    await repo.commit();
    expect((await fermata('apply')).stdout).toMatch(/installed +hello\/hello/);
    expect(
      (await one.get('Deployment', 'hello', 'hello')).spec.template.spec.containers[0].env[0].value,
    ).toBe('Hello from dev');

    const config = [{ path: 'overlay', namespace: w.ns }];
    await repo.commit({
      'profiles/overlay.yaml': documents(
        document('Profile', { name: 'overlay' }, { clusterSelector: {}, config }),
      ),
      'overlay/kustomization.yaml': 'namePrefix: built-\nresources: [map.yaml]\n',
      'overlay/map.yaml': documents(k.configMap('map')),
    });
    await fermata('apply');
    await w.uids('ConfigMap/built-map');

    await repo.commit({ 'profiles/hello.yaml': null });
    expect((await fermata('apply')).stdout).toMatch(/uninstalled +hello\/hello/);
  },
);
