import { isBuiltIn } from '../../fleet/kinds.ts';
import { idOf } from '../../fleet/objects.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { idOfRelease, type Config, type Release } from '../model.ts';
import { placeIn } from '../read/files.ts';
import { ignoredFields, patchesOf } from '../read/patches.ts';
import { releaseOf } from './helm-charts.ts';
import { policyOf } from './policies.ts';
import type { ProfileReading } from './references.ts';

const READ =
  'clusterSelector clusterRefs tier dependsOn policyRefs helmCharts kustomizationRefs patches driftExclusions stopMatchingBehavior syncMode templateResourceRefs'.split(
    ' ',
  );

export async function contentOf(reading: ProfileReading): Promise<{ releases: Release[]; config: Config[] }> {
  const { findings, profile, clusters } = reading;
  const { spec } = profile.object;
  const at = (...path: PropertyKey[]): Place => placeIn(profile, 'spec', ...path);
  findings.noteOtherFields(
    spec,
    [...READ, 'patchesFrom', 'extraLabels', 'extraAnnotations', 'setRefs'],
    at,
    "a profile's ",
  );
  if (textAt(spec, 'syncMode') === 'OneTime')
    findings.note(
      at('syncMode'),
      'what Sveltos deployed once now follows each commit',
      'To hold a release as it is, give it suspend: true.',
    );
  const shared = async (): Promise<JsonObject> => {
    const unsupported = ['patchesFrom', 'extraLabels', 'extraAnnotations', 'setRefs'].find((field) =>
      valueAt(spec, field),
    );
    if (unsupported !== undefined)
      refuse(
        at(unsupported),
        `its profile has ${unsupported}`,
        unsupported === 'setRefs'
          ? 'Select the clusters by label, and import again.'
          : 'Write that under patches, and import again.',
      );
    const patches: JsonObject[] = [];
    for (const [index, entry] of objectsAt(spec, 'patches').entries())
      patches.push(
        ...patchesOf(
          { ...entry, patch: await reading.instantiate(textAt(entry, 'patch') ?? '', at('patches', index)) },
          at('patches', index),
        ),
      );
    const mode = textAt(spec, 'syncMode') === 'ContinuousWithDriftDetection' ? undefined : 'report';
    const onRemove = textAt(spec, 'stopMatchingBehavior') === 'LeavePolicies' ? 'keep' : undefined;
    return {
      patches,
      onRemove,
      drift: { mode, ignore: ignoredFields(objectsAt(spec, 'driftExclusions'), at('driftExclusions')) },
    };
  };

  const releases: Release[] = [];
  for (const [index, entry] of objectsAt(spec, 'helmCharts').entries()) {
    const place = at('helmCharts', index);
    if (entry.helmChartAction === 'Uninstall') {
      findings.note(
        place,
        'a chart that Sveltos uninstalls is left out',
        'A release that git does not list is not installed.',
      );
      continue;
    }
    const id = `${textAt(entry, 'releaseNamespace') ?? ''}/${textAt(entry, 'releaseName') ?? ''}`;
    const release = await findings.attempt(async () => releaseOf(reading, entry, place, await shared()), {
      id,
      place,
      cluster: clusters[0],
    });
    if (!release) findings.unconverted.push(...clusters.slice(1).map((cluster) => ({ id, place, cluster })));
    // Sveltos installs a profile's charts one after another.
    if (release) releases.push({ ...release, dependsOn: releases.slice(-1).map(idOfRelease) });
  }
  const config: Config[] = [];
  for (const field of ['policyRefs', 'kustomizationRefs']) {
    for (const [index, entry] of objectsAt(spec, field).entries()) {
      const read = async (): Promise<Config[]> =>
        policyOf(
          reading,
          entry,
          at(field, index),
          { adopt: ['*'], wait: false, namespace: 'default', ...(await shared()) },
          field === 'kustomizationRefs',
        );
      config.push(...((await findings.attempt(read)) ?? []));
    }
  }
  // Sveltos tries an object again until a chart has brought its kind.
  const isCustom = (one: Config): boolean =>
    one.type === 'object' &&
    !isBuiltIn(idOf(one.object)) &&
    !one.object.apiVersion.startsWith('external-secrets.io/');
  return {
    releases,
    config: config.map((one) => (isCustom(one) ? { ...one, after: releases.map(idOfRelease) } : one)),
  };
}
