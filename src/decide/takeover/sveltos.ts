import { nameOf, withMetadata, type KubeObject } from '../../fleet/objects.ts';
import { isObject, objectsAt, sameJson, textAt, valueAt, type JsonObject } from '../../json.ts';
import type { Operation } from '../operations.ts';
import { editing, type SveltosView } from './holder.ts';

const LEAVE = { stopMatchingBehavior: 'LeavePolicies' };
/** On a cluster's object in Sveltos, with its name, so that a selector can leave out that one cluster. */
const CLUSTER_LABEL = 'fermata/cluster';
/** A controller that is up copies a profile's spec to its summaries well within this time. */
const COPY = 5000;

/** The releases that a ClusterSummary installs, or would uninstall, as `namespace/name`. */
export function releasesOfSummary(summary: KubeObject): string[] {
  return [
    ...objectsAt(summary, 'spec', 'clusterProfileSpec', 'helmCharts'),
    ...objectsAt(summary, 'status', 'helmReleaseSummaries'),
  ].map((chart) => `${textAt(chart, 'releaseNamespace') ?? ''}/${textAt(chart, 'releaseName') ?? ''}`);
}

/**
 * Has a profile stop matching one cluster, and leave all there as it is. Sveltos goes by the summary's copy of
 * `stopMatchingBehavior`, so that must have changed before the match ends.
 */
export function leaveCluster(profile: KubeObject, { summary, cluster }: SveltosView): Operation[] {
  const leaves = (live: KubeObject, ...path: string[]): boolean =>
    textAt(live, 'spec', ...path, 'stopMatchingBehavior') === LEAVE.stopMatchingBehavior;
  const leaving = editing(profile, `give ${nameOf(profile)} stopMatchingBehavior: LeavePolicies`, (live) =>
    leaves(live) ? undefined : { spec: LEAVE },
  );
  if (!summary) return leaving;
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
