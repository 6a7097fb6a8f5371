import { join } from 'node:path';
import { watched } from '../../sources/harness.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { createWorld, type FleetState, type Mode, type World } from '../harness/world.ts';

/** Gives a world the real kustomize, and a way to commit with the lock file up to date. */
export async function withSources<
  W extends Pick<World, 'directory' | 'env' | 'repo' | 'fermata'> & {
    commit(state: FleetState): Promise<unknown>;
  },
>(w: W) {
  const kustomize = await watched((await ensureTools(['kustomize'])).kustomize, w.directory);
  w.env.FERMATA_KUSTOMIZE = kustomize.path;
  let caches = 0;
  /** As on a new CI runner, or in a function that starts cold. */
  const emptyCache = () => void (w.env.FERMATA_CACHE_DIR = join(w.directory, `cache-${caches++}`));
  return {
    ...w,
    kustomizeRuns: kustomize.runs,
    emptyCache,
    async lock(state?: FleetState, ...flags: string[]) {
      if (state) await w.commit(state);
      const { code, stdout, stderr } = await w.fermata('lock', ...flags);
      if (code !== 0) throw new Error(stdout + stderr);
      await w.repo.commit();
      emptyCache();
    },
  };
}

export const sourcesWorld = async (mode?: Mode) => withSources(await createWorld(mode));
export const kustomization = (fields: object) => JSON.stringify(fields);
