import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { documents } from '../e2e/harness/documents.ts';
import { fermata } from '../cli/run-in-process.ts';
import { cluster, fleet, profile } from '../fleet/harness.ts';
import { scratchFolder } from '../preview/planning.ts';
import { createRepo, type Files } from '../testbed/git-repo.ts';
import { startGitServer, type GitServerOptions } from '../testbed/git-server.ts';
import { ensureTools } from '../testbed/tools.ts';

export const map = (name: string, data: object = { key: 'value' }, metadata: object = {}) =>
  documents({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: 'apps', ...metadata },
    data,
  });

/** A script that notes each run of a program, and a function that gives the runs since its last call. */
export async function watched(program: string, directory: string) {
  const [path, log] = [join(directory, 'watched'), join(directory, 'watched.log')];
  await writeFile(log, '');
  await writeFile(path, `#!/bin/sh\necho "$*" >> '${log}'\nexec '${program}' "$@"\n`, { mode: 0o755 });
  const runs = async () => {
    const lines = (await readFile(log, 'utf8')).split('\n').filter(Boolean);
    await writeFile(log, '');
    return lines;
  };
  return { path, runs };
}

/** Another git repository, served over HTTP. */
export async function sourceRepository(files: Files, options?: GitServerOptions) {
  const folder = scratchFolder();
  const server = await startGitServer(join(folder, 'server'), options);
  onTestFinished(() => server.close());
  const repo = await createRepo(join(folder, 'repo'));
  const { url, dir, push: send } = await server.publish(repo, 'acme/shared');
  const push = async (changes: Files) => {
    const commit = await repo.commit(changes);
    await send();
    return commit;
  };
  return {
    server,
    repo,
    url,
    dir,
    send,
    push,
    first: await push(files),
    entry: { url: server.url, plainHttp: true },
  };
}

export interface Spec {
  config?: unknown[];
  releases?: object[];
  registries?: object[];
  files?: Files;
}

/** A clone with the cluster `one` and one profile, and the command run in this process. */
export async function createFleet(spec: Spec) {
  const folder = scratchFolder();
  const [repo, tools] = await Promise.all([
    createRepo(join(folder, 'fleet')),
    ensureTools(['kustomize', 'helm']),
  ]);
  const env = {
    FERMATA_KUSTOMIZE: tools.kustomize,
    FERMATA_HELM: tools.helm,
    FERMATA_CACHE_DIR: join(folder, 'cache'),
    FERMATA_SECRETS_DIR: join(repo.dir, 'secrets'),
  };
  const write = ({ config = [], releases = [], registries = [], files }: Spec) =>
    repo.write({
      'fermata.yaml': fleet(`registries: ${JSON.stringify(registries)}`),
      'clusters/one.yaml': cluster('one', 'env: prod', 'vars: {replicas: 3}'),
      'profiles/p.yaml': profile(
        'p',
        `config: ${JSON.stringify(config)}`,
        `releases: ${JSON.stringify(releases)}`,
      ),
      ...files,
    });
  await write(spec);
  const run = async (command: string, ...args: string[]) => {
    const ran = await fermata([command, '--repo', repo.dir, ...args], env);
    return { ...ran, output: ran.stdout + ran.stderr };
  };
  return {
    repo,
    env,
    write,
    run,
    lockFile: () => readFile(join(repo.dir, 'fermata.lock'), 'utf8'),
    emptyCache: () => void (env.FERMATA_CACHE_DIR += '-new'),
    /** Of all its config entries. */
    async objects() {
      const ran = await run('render', '--output', 'json');
      if (ran.code !== 0) throw new Error(ran.output);
      return ran.json().clusters[0].config.flatMap(({ objects }: any) => objects) as any[];
    },
  };
}
