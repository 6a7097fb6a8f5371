import { groupBy } from '../../collections.ts';
import { kindOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { describePlace } from '../../fleet/problem.ts';
import { isEmptySelector, parseSelector, selects, type Selector } from '../../fleet/selector.ts';
import { numberAt, objectsAt, sameJson, textAt, valueAt } from '../../json.ts';
import { Findings } from '../findings.ts';
import type { Model, Unit } from '../model.ts';
import { placeIn, type Document } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { filesWith, startsFor } from '../read/survey.ts';
import { contentOf } from './profile.ts';
import { instantiator, NeedsCluster } from './templates.ts';

const IS_PROFILE = /^(Cluster)?Profile\.config\.projectsveltos\.io$/;
const IS_CLUSTER = /^(SveltosCluster\.lib\.projectsveltos\.io|Cluster\.cluster\.x-k8s\.io)$/;
const DEFAULT_TIER = 100;
/** A Profile matches only the clusters of its namespace. */
const NAMESPACE = 'sveltos-namespace';

export async function readSveltos(reading: Reading): Promise<Model> {
  const { findings } = reading;
  const { manifests, templates } = await filesWith(
    reading,
    /projectsveltos\.io\/|cluster\.x-k8s\.io\/|\bkind"?:\s*"?(ConfigMap|Secret|GitRepository)\b/,
  );
  // A broken file matters only if it is Sveltos' own. Any other is missed by the profile that needs it.
  const scan = new Findings();
  const objects = (await startsFor({ ...reading, findings: scan }, manifests)).flatMap(
    ({ documents }) => documents,
  );
  const isOwn = async (path: string): Promise<boolean> =>
    /config\.projectsveltos\.io\//.test(await reading.repository.files.text(path));
  for (const problem of scan.problems) if (await isOwn(problem.file)) findings.problems.push(problem);
  for (const file of templates)
    if (await isOwn(file))
      findings.problem(
        { file, line: 1 },
        'is a template of a chart that makes profiles',
        'Save what helm template gives beside it, and import again.',
      );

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

  const hasNamespaces = profiles.some(({ object }) => object.kind === 'Profile');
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
  const labelsOf = ({ metadata }: KubeObject): Record<string, string> => ({
    ...metadata.labels,
    ...(hasNamespaces && { [NAMESPACE]: metadata.namespace ?? 'default' }),
  });
  if (found.length === 0 && profiles[0])
    findings.note(
      profiles[0].place,
      "git does not have Sveltos' clusters",
      'Add a Cluster for each, with its name and labels. Or save the SveltosCluster or Cluster objects here, and import again.',
    );

  // Sveltos also deploys a profile wherever another depends on it.
  const matches = (profile: Document, cluster: KubeObject, trail: readonly Document[] = []): boolean => {
    const selector = selectorOf(profile.object);
    return (
      (selector !== undefined && selects(selector, labelsOf(cluster))) ||
      objectsAt(profile.object, 'spec', 'clusterRefs').some(
        ({ name, namespace = cluster.metadata.namespace }) =>
          name === cluster.metadata.name && namespace === cluster.metadata.namespace,
      ) ||
      profiles.some(
        (other) =>
          !trail.includes(other) &&
          dependenciesOf(other.object).includes(idOf(profile.object)) &&
          matches(other, cluster, [...trail, profile]),
      )
    );
  };
  const units: Unit[] = [];
  for (const profile of profiles) {
    const { object, place } = profile;
    const matching = clusters.filter((cluster) => matches(profile, cluster));
    const own = selectorOf(object);
    const dependent = profiles.find((other) => dependenciesOf(other.object).includes(idOf(object)));
    const selector = own ?? (dependent && selectorOf(dependent.object));
    if (
      textAt(object, 'spec', 'syncMode') === 'DryRun' ||
      (!selector && matching.length === 0 && !valueAt(object, 'spec', 'setRefs'))
    ) {
      findings.note(
        placeIn(profile, 'spec'),
        'a profile that deploys nothing is left out',
        'It is a dry run, or it selects no cluster.',
      );
      findings.unconverted.push(...releasesIn(object).map((id) => ({ id, place, isUnused: true })));
      continue;
    }
    const unitFor = async (cluster: KubeObject | undefined): Promise<Unit> => {
      const names = (cluster ? [cluster] : matching).map(({ metadata }) => metadata.name);
      const attempt = new Findings();
      const content = await contentOf({
        ...reading,
        findings: attempt,
        profile,
        objects,
        cluster,
        clusters: names,
        instantiate: instantiator(reading, matching, cluster),
      });
      findings.add(attempt);
      const tier = numberAt(object, 'spec', 'tier') ?? DEFAULT_TIER;
      return {
        name: idOf(object),
        clusters: names,
        selector: selector ?? {},
        priority: DEFAULT_TIER - tier,
        dependsOn: dependenciesOf(object),
        ...content,
      };
    };
    try {
      units.push(await unitFor(undefined));
    } catch (error) {
      if (!(error instanceof NeedsCluster)) throw error;
      for (const cluster of matching) units.push(await unitFor(cluster));
    }
  }
  return {
    clusters: clusters.map((cluster) => ({ name: cluster.metadata.name, labels: labelsOf(cluster) })),
    units,
  };
}

function idOf({ kind, metadata }: KubeObject, name = metadata.name): string {
  return kind === 'Profile' ? `${metadata.namespace ?? 'default'}-${name}` : name;
}

function dependenciesOf(profile: KubeObject): string[] {
  return [valueAt(profile, 'spec', 'dependsOn') ?? []]
    .flat()
    .flatMap((name) => (typeof name === 'string' ? [idOf(profile, name)] : []));
}

/** Nothing for an empty one, which in Sveltos matches no cluster. In v1alpha1 it is a text. */
function selectorOf({ kind, metadata, spec }: KubeObject): Selector | undefined {
  const written = valueAt(spec, 'clusterSelector') ?? {};
  const selector =
    typeof written === 'string' ? (written.trim() ? parseSelector(written) : {}) : (written as Selector);
  if (isEmptySelector(selector)) return undefined;
  return kind === 'Profile'
    ? { ...selector, matchLabels: { ...selector.matchLabels, [NAMESPACE]: metadata.namespace ?? 'default' } }
    : selector;
}

function releasesIn({ spec }: KubeObject): string[] {
  return [...objectsAt(spec, 'helmCharts'), ...objectsAt(spec, 'profileSpec', 'helmCharts')].map(
    (chart) => `${textAt(chart, 'releaseNamespace') ?? ''}/${textAt(chart, 'releaseName') ?? ''}`,
  );
}
