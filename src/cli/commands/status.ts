import { isTrouble } from '../../decide/outcome.ts';
import { hasStages } from '../../fleet/stages.ts';
import type { ShownFleet } from '../../page/fleet-view.ts';
import { statusFile } from '../../page/status-file.ts';
import { readStatus } from '../../pass/status.ts';
import { itemJson, nextCommand } from '../../report/items.ts';
import { statusLines } from '../../report/status-text.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import { selectClusters, type FleetOptions } from '../fleet-options.ts';
import { HubReader } from '../hub-reader.ts';
import { reachClusters } from '../reach.ts';
import { readRollout } from '../read-rollout.ts';

export interface StatusOptions extends FleetOptions {
  readonly hub?: string;
  readonly exitCode?: boolean;
}

export async function status(options: StatusOptions, host: Host): Promise<ExitCode> {
  const shown = await (options.hub === undefined
    ? fromLedgers(options, host)
    : fromHub(options.hub, options, host));
  const { fleet, clusters, stages, warnings } = shown;
  const json = clusters.map(({ labels, pull, ...cluster }) => ({
    ...cluster,
    items: cluster.items.map((item) => ({ ...itemJson(item), next: nextCommand(item, cluster.cluster) })),
  }));
  printResult(host, options.output, { fleet, stages, clusters: json, warnings }, (paint) =>
    options.output === 'html'
      ? [statusFile(shown, new Date().toISOString())]
      : statusLines(clusters, paint, stages, warnings),
  );

  const items = clusters.flatMap((cluster) => cluster.items);
  if (clusters.some((cluster) => cluster.error !== undefined) || items.some(isTrouble)) return EXIT.trouble;
  if (stages?.some(({ state }) => state === 'halted')) return EXIT.trouble;
  return options.exitCode && items.some((item) => item.state === 'drifted') ? EXIT.changes : EXIT.done;
}

async function fromLedgers(options: StatusOptions, host: Host): Promise<ShownFleet> {
  const { fleet, reached } = await reachClusters(options, host, readStatus);
  const rollout = hasStages(fleet)
    ? await readRollout(
        options,
        reached.map(({ cluster }) => cluster),
        host,
      )
    : undefined;
  const labels = new Map(fleet.clusters.map((cluster) => [cluster.name, cluster.labels]));
  const clusters = reached.map((one) => ({
    labels: labels.get(one.cluster),
    ...('value' in one ? one.value : { ...one, items: [] }),
    stage: rollout?.targets.get(one.cluster)?.stage,
  }));
  return { fleet: fleet.name, clusters, stages: rollout?.stages };
}

async function fromHub(hub: string, options: StatusOptions, host: Host): Promise<ShownFleet> {
  const { clusters, ...rest } = await new HubReader(hub, host).status();
  const named = clusters.map(({ standing, ...status }) => ({
    name: status.cluster,
    labels: status.labels,
    status,
  }));
  return { ...rest, clusters: selectClusters(named, options).map(({ status }) => status) };
}
