import { count, someOf } from '../../collections.ts';
import { Refused, reportProblems } from '../../fleet/problem.ts';
import { warningsOf } from '../../fleet/warnings.ts';
import { problemLines } from '../../report/problems.ts';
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

export function validate(options: FleetOptions, host: Host): Promise<ExitCode> {
  return usingRepository(options, host, async (repository) => {
    const snapshot = await snapshotOf(repository, options.ref);
    const fleet = await requireFleet(snapshot);
    const clusters: { name: string; digest: string; releases: number; config: number }[] = [];
    const [build, notBuilt] = [builderFor(host, { offline: true }), new Set<string>()];
    const refusals = await resolveEach(fleet, selectClusters(fleet.clusters, options), async (desired) => {
      const { set } = desired;
      await build(desired);
      for (const { built, path } of set.configs) if (built?.remotes.length) notBuilt.add(path);
      clusters.push({
        name: set.cluster,
        digest: set.digest,
        releases: set.releases.length,
        config: set.configs.length,
      });
    });
    if (refusals.length > 0) throw new Refused(reportProblems([], refusals));

    const releases = clusters.reduce((sum, cluster) => sum + cluster.releases, 0);
    const warnings = await warningsOf(fleet);
    const json = {
      valid: true,
      fleet: fleet.name,
      commit: snapshot.commit,
      clusters,
      problems: [],
      warnings,
      ...(notBuilt.size > 0 && { notBuilt: [...notBuilt] }),
    };
    printResult(host, options.output, json, (paint) => [
      ...problemLines(
        warnings.map((warning) => ({ ...warning, field: 'warning', clusters: [] })),
        paint,
      ),
      ...(notBuilt.size > 0
        ? [
            paint(
              'dim',
              `Not built, since validate fetches nothing: ${someOf([...notBuilt])}. fermata plan and render do.`,
            ),
          ]
        : []),
      `Fleet ${fleet.name} is ${paint('good', 'valid')}: ${count(fleet.profiles.length, 'profile')}, ` +
        `${count(releases, 'release')} on ${count(clusters.length, 'cluster')}.`,
    ]);
    return EXIT.done;
  });
}
