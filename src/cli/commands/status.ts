import { isTrouble } from '../../decide/outcome.ts';
import type { StageStatus } from '../../decide/rollout/types.ts';
import { hasStages } from '../../fleet/stages.ts';
import { readStatus, type ClusterStatus } from '../../pass/status.ts';
import { itemJson, nextCommand } from '../../report/items.ts';
import { statusHtml } from '../../report/status-html.ts';
import { statusLines } from '../../report/status-text.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import { selectClusters, type FleetOptions } from '../fleet-options.ts';
import { readHubStatus } from '../hub-status.ts';
import { reachClusters } from '../reach.ts';
import { readRollout } from '../read-rollout.ts';

export interface StatusOptions extends FleetOptions {
  readonly hub?: string;
  readonly exitCode?: boolean;
}

export async function status(options: StatusOptions, host: Host): Promise<ExitCode> {
  const { fleet, clusters, stages } = await (options.hub === undefined
    ? fromLedgers(options, host)
    : fromHub(options.hub, options, host));
  const json = clusters.map((cluster) => ({
    ...cluster,
    items: cluster.items.map((item) => ({ ...itemJson(item), next: nextCommand(item, cluster.cluster) })),
  }));
  printResult(host, options.output, { fleet, stages, clusters: json }, (paint) =>
    options.output === 'html'
      ? [statusHtml({ fleet, clusters, stages, at: new Date().toISOString() })]
      : statusLines(clusters, paint, stages),
  );

  const items = clusters.flatMap((cluster) => cluster.items);
  if (clusters.some((cluster) => cluster.error !== undefined) || items.some(isTrouble)) return EXIT.trouble;
  if (stages?.some(({ state }) => state === 'halted')) return EXIT.trouble;
  return options.exitCode && items.some((item) => item.state === 'drifted') ? EXIT.changes : EXIT.done;
}

interface Statuses {
  readonly fleet: string;
  readonly clusters: readonly ClusterStatus[];
  readonly stages: readonly StageStatus[] | undefined;
}

async function fromLedgers(options: StatusOptions, host: Host): Promise<Statuses> {
  const { fleet, reached } = await reachClusters(options, host, readStatus);
  const rollout = hasStages(fleet)
    ? await readRollout(
        options,
        reached.map(({ cluster }) => cluster),
        host,
      )
    : undefined;
  const clusters = reached.map((one) => ({
    ...('value' in one ? one.value : { ...one, items: [] }),
    stage: rollout?.targets.get(one.cluster)?.stage,
  }));
  return { fleet: fleet.name, clusters, stages: rollout?.stages };
}

async function fromHub(hub: string, options: StatusOptions, host: Host): Promise<Statuses> {
  const { fleet, clusters, stages } = await readHubStatus(hub, host);
  const named = clusters.map(({ labels, standing, ...status }) => ({ name: status.cluster, labels, status }));
  return { fleet, stages, clusters: selectClusters(named, options).map(({ status }) => status) };
}
