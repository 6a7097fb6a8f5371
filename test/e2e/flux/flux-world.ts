import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { startGitServer } from '../../testbed/git-server.ts';
import { one } from '../../testbed/shared-clusters.ts';
import { ensureTools } from '../../testbed/tools.ts';
import * as k from '../harness/objects.ts';
import { createWorld, type FleetState } from '../harness/world.ts';
import { HELM_CHART, HELM_RELEASE } from './stand-in.ts';

export const LOGIN = { username: 'robot', password: 'a-flux-login' };
export const SOURCES = ['HelmRepository', 'OCIRepository', 'GitRepository'].map(
  (kind) => `${kind}.source.toolkit.fluxcd.io`,
);

/** A world with `engine: flux`, whose commits are pushed to a git server that wants a login. */
export async function fluxWorld() {
  const w = await createWorld();
  const git = await startGitServer(join(w.directory, 'git'), { auth: LOGIN });
  onTestFinished(() => git.close());
  const remote = await git.publish(w.repo, 'acme/fleet');
  await w.repo.git('remote', 'add', 'origin', remote.url);
  await mkdir(join(w.directory, 'secrets'));
  await writeFile(join(w.directory, 'secrets/login'), JSON.stringify(LOGIN));

  const commit = async (state?: FleetState) => {
    if (state)
      await w.commit({
        ...state,
        cluster: { engine: 'flux', ...state.cluster },
        fleet: { flux: { gitSecret: 'login' }, ...state.fleet },
      });
    await remote.push();
  };
  return {
    ...w,
    commit,
    apply: (state?: FleetState) => commit(state).then(() => w.apply()),
    converge: (state?: FleetState) => commit(state).then(() => w.converge()),
    helmRelease: (name = 'app') => w.get(HELM_RELEASE, name),
    /** The kinds of all that the engine has in the namespace. */
    fluxObjects: async () => {
      const lists = [HELM_RELEASE, HELM_CHART, ...SOURCES].map((kind) => one.list(kind, w.ns));
      return [
        ...(await Promise.all(lists)).flat(),
        ...(await one.list('Secret', w.ns, 'fermata/for-flux')),
      ].map(({ kind }) => kind ?? 'Secret');
    },
    flux: async (verb: string) =>
      execa((await ensureTools(['flux'])).flux, [
        verb,
        'helmrelease',
        'app',
        '--namespace',
        w.ns,
        '--kubeconfig',
        one.kubeconfigPath,
      ]),
  };
}
export type FluxWorld = Awaited<ReturnType<typeof fluxWorld>>;
export const at = (w: FluxWorld, value: string, more?: object) => ({
  releases: [w.release('app', [k.configMap('app', { value })], more)],
});
export const valueIn = async (w: FluxWorld) => (await w.get('ConfigMap', 'app')).data.value;
