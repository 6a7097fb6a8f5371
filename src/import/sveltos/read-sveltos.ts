import type { KubeObject } from '../../fleet/objects.ts';
import { isEmptySelector, selects, type Selector } from '../../fleet/selector.ts';
import { numberAt, objectsAt, textAt, valueAt } from '../../json.ts';
import { Findings } from '../findings.ts';
import type { Model, Unit } from '../model.ts';
import { placeIn, type Document } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { readSelector } from '../read/selector.ts';
import { objectsOf, profilesAmong, clustersAmong, releasesIn } from './management-cluster.ts';
import { contentOf } from './profile.ts';
import { instantiator, NeedsCluster } from './templates.ts';

const DEFAULT_TIER = 100;
/** A Profile matches only the clusters of its namespace. */
const NAMESPACE = 'sveltos-namespace';

export async function readSveltos(reading: Reading): Promise<Model> {
  const { findings } = reading;
  const objects = await objectsOf(reading);
  const selectors = new Map<Document, Selector | undefined>();
  for (const profile of profilesAmong(objects, findings)) {
    const { object, place } = profile;
    if (!(await findings.attempt(() => selectors.set(profile, selectorOf(profile)))))
      findings.unconverted.push(...releasesIn(object).map((id) => ({ id, place })));
  }
  const profiles = [...selectors.keys()];
  const clusters = clustersAmong(objects, profiles, findings);
  const hasNamespaces = profiles.some(({ object }) => object.kind === 'Profile');
  const labelsOf = ({ metadata }: KubeObject): Record<string, string> => ({
    ...metadata.labels,
    ...(hasNamespaces && { [NAMESPACE]: metadata.namespace ?? 'default' }),
  });
  // Sveltos also deploys a profile wherever another depends on it.
  const matches = (profile: Document, cluster: KubeObject, trail: readonly Document[] = []): boolean => {
    const selector = selectors.get(profile);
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
    const own = selectors.get(profile);
    const dependent = profiles.find((other) => dependenciesOf(other.object).includes(idOf(object)));
    const selector = own ?? (dependent && selectors.get(dependent));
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
function selectorOf(profile: Document): Selector | undefined {
  const { kind, metadata, spec } = profile.object;
  const selector = readSelector(
    valueAt(spec, 'clusterSelector'),
    placeIn(profile, 'spec', 'clusterSelector'),
  );
  if (isEmptySelector(selector)) return undefined;
  return kind === 'Profile'
    ? { ...selector, matchLabels: { ...selector.matchLabels, [NAMESPACE]: metadata.namespace ?? 'default' } }
    : selector;
}
