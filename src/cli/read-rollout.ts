import { decideRollout } from '../decide/rollout/decide-rollout.ts';
import type { Rollout } from '../decide/rollout/types.ts';
import { hasCode } from '../errors.ts';
import { stagesOf } from '../fleet/stages.ts';
import { Connector } from '../kube/connect.ts';
import { Commits } from '../lineage/commits.ts';
import { Past } from '../lineage/past.ts';
import { folderSecrets } from '../secrets/folder-secrets.ts';
import { Branch } from '../stages/branch.ts';
import { rolloutInputs } from '../stages/inputs.ts';
import type { Host } from './console.ts';
import { usingRepository, type FleetOptions } from './fleet-options.ts';
import { Screen } from './screen.ts';
import { NOT_READ, readStandings, stagesUpTo } from './standings.ts';

/** Where the rollout of the committed head stands, by the ledgers. Nothing if that is invalid, or has no stages. */
export function readRollout(
  options: FleetOptions,
  selected: readonly string[],
  host: Host,
): Promise<Rollout | undefined> {
  return usingRepository(options, host, async (repository) => {
    const commits = new Commits(repository);
    const head = await commits.at(options.ref ?? 'HEAD').catch((error: unknown) => {
      // Nothing is committed yet.
      if (!hasCode(error, 'usage')) throw error;
    });
    if (!head?.reading.valid) return undefined;
    const { fleet } = head.reading;
    const stages = stagesUpTo(
      stagesOf(fleet),
      fleet.clusters.filter(({ name }) => selected.includes(name)),
    );
    if (stages.length === 0) return undefined;

    const connector = new Connector(host.env, folderSecrets(host.env), new Screen(host));
    const standings = await readStandings(stages, { host, fleet, connector, hub: undefined });
    const branch = new Branch(await Past.of(repository, commits, head.commit, fleet));
    const inputs = await rolloutInputs(branch, stages, {
      of: ({ name }) => ({ standing: standings.get(name) ?? NOT_READ, isMovable: true }),
    });
    return decideRollout(...inputs, Date.now());
  });
}
