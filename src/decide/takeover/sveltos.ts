import { someOf } from '../../collections.ts';
import { nameOf, withMetadata, type KubeObject } from '../../fleet/objects.ts';
import { isObject, objectsAt, sameJson, textAt, valueAt, type JsonObject } from '../../json.ts';
import type { Operation } from '../operations.ts';
import { editing, type SveltosView } from './holder.ts';
import { isSveltosOwner, SVELTOS } from './tool-marks.ts';

const LEAVE = { stopMatchingBehavior: 'LeavePolicies' };
/** On a cluster's object in Sveltos, with its name, so that a selector can leave out that one cluster. */
const CLUSTER_LABEL = 'fermata/cluster';
/** A controller that is up copies a profile's spec to its summaries well within this time. */
const COPY = 5000;

/** The releases that a ClusterSummary installs, or would uninstall, as `namespace/name`. */
export function releasesOfSummary(summary: KubeObject): string[] {
  return [
    ...releasesAt(summary, 'spec', 'clusterProfileSpec', 'helmCharts'),
    ...releasesAt(summary, 'status', 'helmReleaseSummaries'),
  ];
}

function releasesAt(summary: KubeObject, ...path: string[]): string[] {
  return objectsAt(summary, ...path).map(
    (chart) => `${textAt(chart, 'releaseNamespace') ?? ''}/${textAt(chart, 'releaseName') ?? ''}`,
  );
}

export function profileOf(summary: KubeObject): { kind: string; name: string } {
  const owner = objectsAt(summary, 'metadata', 'ownerReferences').find(isSveltosOwner);
  return { kind: `${textAt(owner, 'kind') ?? ''}.${SVELTOS}`, name: textAt(owner, 'name') ?? '' };
}

/** The names of the profiles that keep it on the cluster: Sveltos deploys one wherever another depends on it. */
export function dependentsOf({ metadata }: KubeObject, { others }: SveltosView): string[] {
  return others
    .filter(
      (one) =>
        [valueAt(one, 'spec', 'clusterProfileSpec', 'dependsOn')].flat().includes(metadata.name) &&
        !isGoing(one),
    )
    .map((one) => profileOf(one).name);
}

/** Why the profile cannot leave the cluster with no harm. `leaving` are the names of all that are to. */
export function obstaclesTo(profile: KubeObject, view: SveltosView, leaving: readonly string[]): string[] {
  const { summary, others } = view;
  if (!summary) return [];
  if (isGoing(summary))
    return leaves(summary, 'clusterProfileSpec')
      ? []
      : ['Sveltos is withdrawing it from the cluster. Let that finish'];
  const staying = dependentsOf(profile, view).filter((name) => !leaving.includes(name));
  const listed = releasesAt(summary, 'spec', 'clusterProfileSpec', 'helmCharts');
  const stale = listed.some((id) => id.includes('{{'))
    ? []
    : releasesOfSummary(summary).filter((id) => !listed.includes(id));
  const hasConflict = (one: KubeObject): boolean =>
    objectsAt(one, 'status', 'featureSummaries').some(
      (feature) => feature.featureID !== 'Helm' && /conflict/i.test(textAt(feature, 'failureMessage') ?? ''),
    );
  const rivals = others
    .filter(hasConflict)
    .map((one) => profileOf(one).name)
    .filter((name) => !leaving.includes(name));
  return [
    valueAt(profile, 'spec', 'setRefs') !== undefined &&
      'it takes its clusters from setRefs, which no label leaves out. Give it LeavePolicies, and then take the cluster out of the set',
    staying.length > 0 &&
      `Sveltos keeps it on the cluster for ${someOf(staying)}, which git does not list. Add that to git, or remove its dependsOn`,
    stale.length > 0 &&
      `it no longer lists ${someOf(stale)}, which Sveltos would uninstall even under LeavePolicies. List that again, or let Sveltos finish`,
    rivals.length > 0 &&
      `${someOf(rivals)} has a conflict on this cluster, and may take what this lets go. Settle that in Sveltos`,
  ].filter((obstacle) => typeof obstacle === 'string');
}

function isGoing({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

function leaves(live: KubeObject, ...path: string[]): boolean {
  return textAt(live, 'spec', ...path, 'stopMatchingBehavior') === LEAVE.stopMatchingBehavior;
}

/**
 * Has a profile stop matching one cluster, and leave all there as it is. Sveltos goes by the summary's copy of
 * `stopMatchingBehavior`, so that must have changed before the match ends.
 */
export function leaveCluster(profile: KubeObject, { summary, cluster }: SveltosView): Operation[] {
  const leaving = editing(profile, `give ${nameOf(profile)} stopMatchingBehavior: LeavePolicies`, (live) =>
    leaves(live) ? undefined : { spec: LEAVE },
  );
  if (!summary || isGoing(summary)) return leaving;
  const name = textAt(summary, 'spec', 'clusterName') ?? '';
  const labelling = (live: KubeObject): JsonObject | undefined =>
    sameJson(live, withMetadata(live, 'labels', { [CLUSTER_LABEL]: name }))
      ? undefined
      : { metadata: { labels: { [CLUSTER_LABEL]: name } } };
  return [
    ...leaving,
    ...editing(
      summary,
      `see that ${nameOf(summary)} has it too`,
      (live) => (leaves(live, 'clusterProfileSpec') ? undefined : { spec: { clusterProfileSpec: LEAVE } }),
      COPY,
    ),
    ...(cluster ? editing(cluster, `label ${nameOf(cluster)} with ${CLUSTER_LABEL}=${name}`, labelling) : []),
    ...editing(profile, `have ${nameOf(profile)} no longer match ${name}`, (live) =>
      without(live, name, summary.metadata.namespace),
    ),
    { type: 'delete-summary', live: summary },
  ];
}

function without(profile: KubeObject, name: string, namespace: string | undefined): JsonObject | undefined {
  const selector = valueAt(profile, 'spec', 'clusterSelector');
  const terms = objectsAt(selector, 'matchExpressions');
  const term = { key: CLUSTER_LABEL, operator: 'NotIn', values: [name] };
  const labels = valueAt(selector, 'matchLabels');
  // In Sveltos an empty selector matches no cluster. With this term alone, it would match all the others.
  const selects = terms.length > 0 || (isObject(labels) && Object.keys(labels).length > 0);
  const references = objectsAt(profile, 'spec', 'clusterRefs');
  const others = references.filter((one) => one.name !== name || (one.namespace ?? namespace) !== namespace);
  const spec = {
    clusterSelector:
      selects && !terms.some((one) => sameJson(one, term))
        ? { matchExpressions: [...terms, term] }
        : undefined,
    clusterRefs: others.length < references.length ? others : undefined,
  };
  return Object.values(spec).some(Boolean) ? { spec } : undefined;
}
