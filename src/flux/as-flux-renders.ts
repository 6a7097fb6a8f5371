import { splitReleaseId } from '../fleet/desired-set.ts';
import { withMetadata, type KubeObject } from '../fleet/objects.ts';
import { isObject, type Json } from '../json.ts';

const CHART_LABELS = new Set(['helm.sh/chart', 'chart']);
const DIGEST = /[_+][0-9a-f]{12}$/;
const ORIGIN = 'helm.toolkit.fluxcd.io/';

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
      withDigest.set(label.replace(DIGEST, ''), label);
      return label;
    });
  }
  const { namespace, name } = splitReleaseId(id);
  const origin = { [`${ORIGIN}name`]: name, [`${ORIGIN}namespace`]: namespace };
  return rendered.map((object) =>
    withMetadata(
      mapChartLabels(object, (label) => withDigest.get(label) ?? label) as KubeObject,
      'labels',
      origin,
    ),
  );
}

/** An object without what Flux adds to a render. */
export function asHelmRenders(object: KubeObject): KubeObject {
  const plain = mapChartLabels(object, (label) => label.replace(DIGEST, '')) as KubeObject;
  const labels = Object.entries(plain.metadata.labels ?? {}).filter(([key]) => !key.startsWith(ORIGIN));
  // Kustomize, which adds the labels, also drops an empty map of annotations.
  const annotations = plain.metadata.annotations ?? {};
  return { ...plain, metadata: { ...plain.metadata, labels: Object.fromEntries(labels), annotations } };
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
