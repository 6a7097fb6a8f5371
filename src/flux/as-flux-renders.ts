import { splitReleaseId } from '../fleet/desired-set.ts';
import { withMetadata, type KubeObject } from '../fleet/objects.ts';
import { isObject, type Json } from '../json.ts';

const CHART_LABELS = new Set(['helm.sh/chart', 'chart']);

/**
 * Helm's render as Flux would make it. Flux labels each object with its HelmRelease, and adds an OCI
 * artifact's digest to the chart's version. A chart label without that digest would look like a change, even
 * of an immutable field, so it is taken from `previous`.
 */
export function asFluxRenders(
  id: string,
  rendered: readonly KubeObject[],
  previous: readonly KubeObject[],
): KubeObject[] {
  const withDigest = new Map<string, string>();
  for (const object of previous) {
    mapChartLabels(object, (label) => {
      withDigest.set(label.replace(/[_+][0-9a-f]{12}$/, ''), label);
      return label;
    });
  }
  const { namespace, name } = splitReleaseId(id);
  const origin = { 'helm.toolkit.fluxcd.io/name': name, 'helm.toolkit.fluxcd.io/namespace': namespace };
  return rendered.map((object) =>
    withMetadata(
      mapChartLabels(object, (label) => withDigest.get(label) ?? label) as KubeObject,
      'labels',
      origin,
    ),
  );
}

function mapChartLabels(value: Json, change: (label: string) => string): Json {
  if (Array.isArray(value)) return value.map((item) => mapChartLabels(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child = null]) => [
      key,
      typeof child === 'string' && CHART_LABELS.has(key) ? change(child) : mapChartLabels(child, change),
    ]),
  );
}
