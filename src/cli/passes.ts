import type { PassEvent, PassResult } from '../decide/outcome.ts';
import { explain } from '../errors.ts';
import type { Cluster, Fleet } from '../fleet/load-fleet.ts';
import { reportProblems, type Refusal, type ReportedProblem } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import type { Repository } from '../git/repository.ts';
import { Connector } from '../kube/connect.ts';
import { Commits } from '../lineage/commits.ts';
import { GitLineage } from '../lineage/git-lineage.ts';
import { Past } from '../lineage/past.ts';
import type { PassMode } from '../pass/begin-pass.ts';
import { FROZEN, runPass, type Loaded } from '../pass/run-pass.ts';
import { folderSecrets } from '../secrets/folder-secrets.ts';
import type { Host } from './console.ts';
import { runWithProgress } from './progress.ts';
import { Screen } from './screen.ts';
import { toolsFor } from './tools.ts';

export interface FleetPasses {
  readonly results: readonly PassResult[];
  /** Of the clusters that were refused, and got no pass. */
  readonly problems: readonly ReportedProblem[];
}

const CACHE_BYTES = 1024 ** 3;

/** One pass for each cluster, side by side. */
export async function runPasses(
  host: Host,
  { repository, commit, fleet }: { repository: Repository; commit: string | undefined; fleet: Fleet },
  clusters: readonly Cluster[],
  mode: PassMode,
): Promise<FleetPasses> {
  const { env, signal } = host;
  const tools = toolsFor(env);
  const screen = new Screen(host);
  const connector = new Connector(env, folderSecrets(env), screen);
  const origin: Repository['whereabouts'] = () => repository.whereabouts();
  const past = await Past.of(repository, new Commits(repository), commit, fleet);
  const refusals: Refusal[] = [];

  const pass = async (cluster: Cluster, onEvent: (event: PassEvent) => void): Promise<PassResult> => {
    const without = (status: PassResult['status'], reason: string): PassResult => ({
      cluster: cluster.name,
      commit,
      status,
      reason,
      items: [],
    });
    try {
      signal.throwIfAborted();
      const resolution = await resolveCluster(fleet, cluster);
      if (!resolution.valid) {
        refusals.push({ cluster: cluster.name, problems: resolution.problems });
        return without('error', 'the repository is invalid for this cluster, so nothing was written');
      }
      const { desired } = resolution;
      if (desired.set.suspend) return without('skipped', FROZEN);
      if (cluster.connection.agent)
        return without('skipped', 'it is in pull mode, so its agent applies what the hub publishes');
      const lineage = new GitLineage(past, cluster, resolution.listing);
      const load = (): Promise<Loaded> => Promise.resolve({ desired, commit, lineage });
      const request = { ...mode, target: desired.set, commit, load, origin, tools, signal, onEvent };
      return await connector.using(desired.set, (kube) =>
        runPass({ ...request, kube, listsOperations: true }),
      );
    } catch (error) {
      return without('error', explain(error));
    }
  };

  const tasks = clusters.map((cluster) => ({ cluster: cluster.name, run: pass.bind(undefined, cluster) }));
  const results = await runWithProgress(host, screen, tasks, mode.dryRun === true);
  if (results.some((result) => result.items.some((item) => item.action)))
    await tools.charts.trim(CACHE_BYTES);
  return { results, problems: reportProblems([], refusals) };
}
