import { posix } from 'node:path';

import { refuse } from '../../fleet/problem.ts';
import { isObject, textAt, valueAt } from '../../json.ts';
import type { Findings } from '../findings.ts';
import { idOfRelease, type Release } from '../model.ts';
import type { Built } from './build.ts';
import { localChart, remoteChart } from './charts.ts';
import { Values } from './values.ts';

/** The `helmCharts` of a build's kustomizations, as releases. `namespace` is for those that name none. */
export async function inflatedReleases(
  findings: Findings,
  built: Built,
  namespace: string,
  cluster: string | undefined,
): Promise<Release[]> {
  const releases: (Release | undefined)[] = [];
  for (const { entry, folder, place } of built.charts ?? []) {
    const [name = '', repo] = [textAt(entry, 'name'), textAt(entry, 'repo')];
    const identity = {
      name: textAt(entry, 'releaseName') ?? 'release-name',
      namespace: textAt(entry, 'namespace') ?? built.namespace ?? namespace,
    };
    const convert = async (): Promise<Release> => {
      if (built.changesObjects)
        refuse(
          place,
          'its kustomization may change what the chart renders',
          'List it under releases, with those changes as patches.',
        );
      const values = new Values();
      const add = async (field: string): Promise<void> => {
        for (const file of [valueAt(entry, field) ?? []].flat())
          if (typeof file === 'string') await values.addFile(built.files, posix.join(folder, file), place);
      };
      const [inline, how] = [
        isObject(entry.valuesInline) ? entry.valuesInline : {},
        textAt(entry, 'valuesMerge'),
      ];
      if (how === 'merge') values.add(inline);
      if (how !== 'replace' || Object.keys(inline).length === 0) await add('valuesFile');
      if (how !== 'merge') values.add(inline);
      await add('additionalValuesFiles');
      const version = typeof entry.version === 'object' ? undefined : entry.version?.toString();
      const chart = repo
        ? remoteChart(repo, name, version)
        : await localChart(built.files, posix.join(folder, 'charts', name), place);
      return {
        ...identity,
        place,
        chart,
        ...values.result,
        dependsOn: [],
        fields: { crds: entry.includeCRDs === true ? undefined : 'skip' },
      };
    };
    releases.push(await findings.attempt(convert, { id: idOfRelease(identity), place, cluster }));
  }
  return releases.filter((one) => one !== undefined);
}
