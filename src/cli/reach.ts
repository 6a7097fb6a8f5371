import pLimit from 'p-limit';

import { explain, hasCode } from '../errors.ts';
import { loadFleet, type Fleet } from '../fleet/load-fleet.ts';
import { Refused, reportProblems } from '../fleet/problem.ts';
import type { KubeClient } from '../kube/client.ts';
import { Connector } from '../kube/connect.ts';
import type { ClusterIdentity } from '../pass/state/ledger-store.ts';
import { folderSecrets } from '../secrets/folder-secrets.ts';
import { printNotice, type Host } from './console.ts';
import { selectClusters, snapshotOf, usingRepository, type FleetOptions } from './fleet-options.ts';
import { Screen } from './screen.ts';

export type Reached<T> = { readonly cluster: string } & (
  { readonly value: T } | { readonly error: string } | { readonly note: string }
);

/**
 * Does something on each selected cluster. It needs only the Cluster documents, so it works during an
 * incident, while a profile is broken.
 */
export async function reachClusters<T>(
  options: FleetOptions,
  host: Host,
  use: (kube: KubeClient, identity: ClusterIdentity) => Promise<T>,
): Promise<{ fleet: Fleet; reached: Reached<T>[] }> {
  const reading = await usingRepository(options, host, async (repository) =>
    loadFleet((await snapshotOf(repository, options.ref)).tree),
  );
  const fleet = reading.valid ? reading.fleet : reading.partial;
  if (!reading.valid) {
    if (fleet.clusters.length === 0) throw new Refused(reportProblems(reading.problems, []));
    printNotice(host, 'The repository is invalid, so clusters may be missing here. Run fermata validate.');
  }
  const connector = new Connector(host.env, folderSecrets(host.env), new Screen(host));
  const reached = await pLimit(32).map(
    selectClusters(fleet.clusters, options),
    async ({ name: cluster, connection, spec }) => {
      const identity = { fleet: fleet.name, cluster, previousName: spec.previousName };
      return connector
        .using({ cluster, connection }, (kube) => use(kube, identity))
        .then(
          (value) => ({ cluster, value }),
          (error: unknown) =>
            hasCode(error, 'pull-mode')
              ? { cluster, note: explain(error) }
              : { cluster, error: explain(error) },
        );
    },
  );
  return { fleet, reached };
}
