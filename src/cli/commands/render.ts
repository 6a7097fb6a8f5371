import { someOf } from '../../collections.ts';
import { FermataError } from '../../errors.ts';
import { describeDesired } from '../../fleet/describe-desired.ts';
import { Refused, reportProblems } from '../../fleet/problem.ts';
import { emitYaml } from '../../fleet/yaml/emit-yaml.ts';
import type { JsonObject } from '../../json.ts';
import { builderFor } from '../built-entries.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import {
  requireFleet,
  resolveEach,
  selectClusters,
  snapshotOf,
  usingRepository,
  type FleetOptions,
} from '../fleet-options.ts';

export function render(options: FleetOptions, host: Host): Promise<ExitCode> {
  return usingRepository(options, host, async (repository) => {
    const snapshot = await snapshotOf(repository, options.ref);
    const fleet = await requireFleet(snapshot);
    if (!options.cluster && options.selector === undefined && fleet.clusters.length !== 1) {
      const names = someOf(
        fleet.clusters.map((cluster) => cluster.name),
        10,
      );
      throw new FermataError('usage', 'render needs a cluster', { hint: `Give --cluster one of: ${names}.` });
    }
    const clusters: JsonObject[] = [];
    const build = builderFor(host);
    const refusals = await resolveEach(fleet, selectClusters(fleet.clusters, options), async (desired) =>
      clusters.push(await describeDesired(desired, await build(desired))),
    );
    if (refusals.length > 0) throw new Refused(reportProblems([], refusals));

    printResult(host, options.output, { commit: snapshot.commit, clusters }, () => [
      clusters.map(emitYaml).join('---\n').trimEnd(),
    ]);
    return EXIT.done;
  });
}
