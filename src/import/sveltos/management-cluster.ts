import { groupBy } from '../../collections.ts';
import { kindOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { describePlace } from '../../fleet/problem.ts';
import { objectsAt, sameJson, textAt, valueAt } from '../../json.ts';
import type { Findings } from '../findings.ts';
import type { Document } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { filesWith, startsFor } from '../read/survey.ts';

const IS_PROFILE = /^(Cluster)?Profile\.config\.projectsveltos\.io$/;
const IS_CLUSTER = /^(SveltosCluster\.lib\.projectsveltos\.io|Cluster\.cluster\.x-k8s\.io)$/;

/** All that the management cluster has, as far as git shows. */
export async function objectsOf(reading: Reading): Promise<Document[]> {
  const { repository, findings } = reading;
  const { manifests, templates } = await filesWith(
    reading,
    /projectsveltos\.io\/|cluster\.x-k8s\.io\/|\bkind"?:\s*"?(ConfigMap|Secret|GitRepository)\b/,
  );
  const ownAmong = async (paths: readonly string[]): Promise<string[]> => {
    const own: string[] = [];
    for (const path of paths)
      if ((await repository.files.text(path)).includes('config.projectsveltos.io/')) own.push(path);
    return own;
  };
  for (const file of await ownAmong(templates))
    findings.problem(
      { file, line: 1 },
      'is a template of a chart that makes profiles',
      'Save what helm template gives beside it, and import again.',
    );
  // A broken file matters only if it is Sveltos' own. Any other is missed by the profile that needs it.
  return (await startsFor(reading, manifests, await ownAmong(manifests))).flatMap(
    ({ documents }) => documents,
  );
}

export function profilesAmong(objects: readonly Document[], findings: Findings): Document[] {
  const profiles: Document[] = [];
  for (const [first, ...others] of groupBy(
    objects.filter(({ object }) => IS_PROFILE.test(kindOf(object))),
    ({ object }) => nameOf(object),
  ).values()) {
    profiles.push(first);
    for (const { object, place } of others.filter(
      (other) => !sameJson(other.object.spec, first.object.spec),
    )) {
      findings.problem(
        place,
        `${nameOf(object)} is also at ${describePlace(first.place)}, which is the one imported`,
        'Import the folder of one management cluster at a time.',
      );
      findings.unconverted.push(...releasesIn(object).map((id) => ({ id, place })));
    }
  }
  for (const { object, place } of objects.filter((one) =>
    /^(EventTrigger|ClusterPromotion)\..*projectsveltos\.io$/.test(kindOf(one.object)),
  )) {
    findings.problem(
      place,
      `${nameOf(object)} makes profiles while Sveltos runs`,
      'Export those with kubectl, and import them. For a promotion, write stages.',
    );
    findings.unconverted.push(...releasesIn(object).map((id) => ({ id, place })));
  }
  return profiles;
}

/** Those that git has, and those that a profile names. */
export function clustersAmong(
  objects: readonly Document[],
  profiles: readonly Document[],
  findings: Findings,
): KubeObject[] {
  const named = profiles
    .flatMap(({ object }) => objectsAt(object, 'spec', 'clusterRefs'))
    .map((one): KubeObject => ({
      apiVersion: '',
      kind: '',
      metadata: { name: textAt(one, 'name') ?? '', namespace: textAt(one, 'namespace') },
    }));
  const written = objects.filter(
    ({ object }) => IS_CLUSTER.test(kindOf(object)) && /^[-\w.]+$/.test(object.metadata.name),
  );
  const found = written.map(({ object }) => object);
  for (const { object, place } of written) {
    const { name, namespace } = object.metadata;
    if (found.find(({ metadata }) => metadata.name === name)?.metadata.namespace !== namespace)
      findings.problem(
        place,
        `${nameOf(object)} is left out, since another namespace has a cluster of that name`,
        'Import the clusters of one namespace at a time.',
      );
    if (valueAt(object, 'spec', 'paused') === true)
      findings.note(
        place,
        'a cluster is paused, so it may be behind git',
        'Give its Cluster suspend: true, or read fermata takeover --dry-run with care.',
      );
  }
  const clusters = [...groupBy([...found, ...named], ({ metadata }) => metadata.name).values()].map(
    ([first]) => first,
  );
  if (found.length === 0 && profiles[0])
    findings.note(
      profiles[0].place,
      "git does not have Sveltos' clusters",
      'Add a Cluster for each, with its name and labels. Or save the SveltosCluster or Cluster objects here, and import again.',
    );
  return clusters;
}

export function releasesIn({ spec }: KubeObject): string[] {
  return [...objectsAt(spec, 'helmCharts'), ...objectsAt(spec, 'profileSpec', 'helmCharts')].map(
    (chart) => `${textAt(chart, 'releaseNamespace') ?? ''}/${textAt(chart, 'releaseName') ?? ''}`,
  );
}
