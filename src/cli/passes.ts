import { isTrouble, type PassEvent, type PassResult } from '../decide/outcome.ts';
import type { StageStatus } from '../decide/rollout/types.ts';
import { explain } from '../errors.ts';
import type { Cluster, Fleet } from '../fleet/load-fleet.ts';
import { reportProblems, type Refusal, type ReportedProblem } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { stagesOf } from '../fleet/stages.ts';
import type { Repository } from '../git/repository.ts';
import type { KubeClient } from '../kube/client.ts';
import { Connector } from '../kube/connect.ts';
import { Commits } from '../lineage/commits.ts';
import { GitLineage } from '../lineage/git-lineage.ts';
import { Past } from '../lineage/past.ts';
import type { PassMode } from '../pass/begin-pass.ts';
import { FROZEN, runPass, type Loaded } from '../pass/run-pass.ts';
import { folderSecrets } from '../secrets/folder-secrets.ts';
import { runOrderedPass, type OrderedPass, type Order } from '../stages/ordered-pass.ts';
import type { Host } from './console.ts';
import { runWithProgress } from './progress.ts';
import { Screen } from './screen.ts';
import { toolsFor } from './tools.ts';

export interface FleetPasses {
  readonly results: readonly PassResult[];
  /** Of the clusters that were refused, and got no pass. */
  readonly problems: readonly ReportedProblem[];
  readonly stages?: readonly StageStatus[];
}

/** For passes that follow a branch, and not one commit. */
export interface HeadWatch {
  /** Called once a pass holds the lock, so that a late one cannot go back to an older commit. */
  assertIsHead(): Promise<void>;
  /** Whether the head is another commit, and one that can be applied, to that cluster if one is named. */
  hasNewerCommit(cluster?: string): Promise<boolean>;
}

export interface Source {
  readonly repository: Repository;
  readonly commit: string | undefined;
  readonly fleet: Fleet;
  readonly watch?: HeadWatch | undefined;
}

export interface Passes extends Pick<Source, 'watch'> {
  readonly past: Past;
  readonly connector: Connector;
  /** One pass for each cluster, side by side. With no order, it is at the source's commit. */
  run(clusters: readonly Cluster[], orderOf?: (cluster: Cluster) => Order): Promise<OrderedPass[]>;
  problems(): ReportedProblem[];
}

export interface PassOptions extends PassMode {
  readonly fromContext?: string;
}

const CACHE_BYTES = 1024 ** 3;

/** One pass for each cluster, whatever its stage. */
export async function runPasses(
  host: Host,
  source: Source,
  clusters: readonly Cluster[],
  mode: PassOptions,
): Promise<FleetPasses> {
  const passes = await preparePasses(host, source, mode);
  const ended = await passes.run(clusters);
  return { results: ended.map(({ result }) => result), problems: passes.problems() };
}

export async function preparePasses(
  host: Host,
  { repository, commit, fleet, watch }: Source,
  mode: PassOptions,
): Promise<Passes> {
  const { env, signal } = host;
  const tools = toolsFor(env);
  const screen = new Screen(host);
  const connector = new Connector(env, folderSecrets(env), screen);
  const origin: Repository['whereabouts'] = () => repository.whereabouts();
  const past = await Past.of(repository, new Commits(repository), commit, fleet);
  const soaks = new Map(stagesOf(fleet).flatMap(({ clusters, soak }) => clusters.map((one) => [one, soak])));
  const refusals = new Map<string, Refusal>();
  const ifHead = async <T>(value: T): Promise<T> => {
    await watch?.assertIsHead();
    return value;
  };

  const pass = async (
    cluster: Cluster,
    order: Order | undefined,
    onEvent: (event: PassEvent) => void,
  ): Promise<OrderedPass> => {
    const without = (status: PassResult['status'], reason: string): OrderedPass => ({
      result: { cluster: cluster.name, commit, status, reason, items: [] },
    });
    try {
      signal.throwIfAborted();
      const resolution = await resolveCluster(fleet, cluster);
      if (!resolution.valid) {
        refusals.set(cluster.name, { cluster: cluster.name, problems: resolution.problems });
        return without('error', 'the repository is invalid for this cluster, so nothing was written');
      }
      const { desired } = resolution;
      if (desired.set.suspend) return without('skipped', FROZEN);
      if (cluster.connection.agent)
        return without('skipped', 'it is in pull mode, so its agent applies what the hub publishes');
      const lineage = new GitLineage(past, cluster, resolution.listing);
      const staging = soaks.has(cluster) ? { soak: soaks.get(cluster), isAhead: true } : undefined;
      const load = (): Promise<Loaded> => ifHead({ desired, commit, lineage, staging });
      const hasNewerCommit = watch && (() => watch.hasNewerCommit(cluster.name));
      const request = {
        ...mode,
        target: desired.set,
        origin,
        tools,
        signal,
        onEvent,
        hasNewerCommit,
        listsOperations: true,
      };
      const run = (management?: KubeClient): Promise<OrderedPass> =>
        connector.using(desired.set, async (kube) =>
          order
            ? runOrderedPass({ ...request, kube, management }, order, () => ifHead(order))
            : { result: await runPass({ ...request, kube, management, commit, load }) },
        );
      const context = mode.fromContext;
      return await (context === undefined
        ? run()
        : connector.using({ cluster: context, connection: { context } }, run));
    } catch (error) {
      return without('error', explain(error));
    }
  };

  return {
    past,
    connector,
    watch,
    problems: () => reportProblems([], [...refusals.values()]),
    async run(clusters, orderOf) {
      const ended = new Map<string, OrderedPass>();
      const tasks = clusters.map((cluster) => ({
        cluster: cluster.name,
        run: async (onEvent: (event: PassEvent) => void) => {
          const one = await pass(cluster, orderOf?.(cluster), onEvent);
          ended.set(cluster.name, one);
          return one.result;
        },
      }));
      const results = await runWithProgress(host, screen, tasks, mode.dryRun === true);
      if (results.some((result) => result.items.some((item) => item.action)))
        await tools.charts.trim(CACHE_BYTES);
      return clusters.flatMap(({ name }) => ended.get(name) ?? []);
    },
  };
}

/** A cluster may get several passes in one run. What an earlier one did still shows, unless a later one has news. */
export function followedBy(earlier: PassResult | undefined, later: PassResult): PassResult {
  const items = new Map(later.items.map((item) => [item.id, item]));
  for (const item of earlier?.items ?? []) {
    const now = items.get(item.id);
    const isQuiet = now === undefined ? item.state === 'removed' : now.state === 'ready' && !now.action;
    if (isQuiet && item.action && !isTrouble(item)) items.set(item.id, item);
  }
  return { ...later, items: [...items.values()] };
}
