import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';

import { annotationOf } from '../decide/marks.ts';
import type { WantedObject } from '../decide/observations.ts';
import type { Operation } from '../decide/operations.ts';
import { chartIdentity } from '../fleet/desired-set.ts';
import type { AliasesOf } from '../fleet/object-ref.ts';
import type { KubeObject } from '../fleet/objects.ts';
import type { Rendering } from '../helm/renderer.ts';
import { textAt, toJson } from '../json.ts';
import { foldStringData, objectsOf } from '../plan/manifest.ts';
import type { FluxObjects } from './flux-objects.ts';
import { CHART, CHART_COMMIT, helmReleaseFor, newRequest } from './helm-release.ts';
import { kustomizePatches } from './kustomize-patches.ts';
import { helperMetadata, secretOf, sourceFor, type SourceContext } from './sources.ts';

export interface HandOver {
  readonly rendering: Rendering;
  /** As the chart renders them, hooks included, before any patch. */
  readonly manifests: readonly string[];
  readonly wanted: readonly WantedObject[];
  readonly commit: string | undefined;
}

/** The operation by which a helm-controller that is already in the cluster makes a revision. */
export async function handOverToFlux(
  flux: FluxObjects,
  context: SourceContext & { readonly aliasesOf: AliasesOf },
  { rendering: { release, patches, values }, manifests, wanted, commit }: HandOver,
): Promise<Operation> {
  const { fleet } = flux;
  const { id, name, namespace, chart } = release;
  const [old, supports] = await Promise.all([flux.read(id), flux.supports()]);
  const isSameChart = annotationOf(old, CHART) === chartIdentity(chart);
  const chartCommit =
    chart.type === 'local' ? (isSameChart && annotationOf(old, CHART_COMMIT)) || commit : undefined;
  const source = await sourceFor(chart, namespace, chartCommit, context);

  // All values go in one new Secret: that keeps their order and their nulls, and no secret is in the spec.
  const valuesSecret = `${name}-values-${randomUUID().slice(0, 8)}`;
  const secret = secretOf(helperMetadata(fleet, namespace, valuesSecret), {
    'values.yaml': `${toJson(values)}\n`,
  });
  const amendments = wanted.map(({ given, object }) => ({
    before: foldStringData(given),
    after: foldStringData(object),
  }));
  const rendered =
    patches.length > 0 || wanted.some(({ given, object }) => given !== object)
      ? manifests.flatMap(objectsOf)
      : [];
  const helmRelease = helmReleaseFor({
    release,
    fleet,
    chartFields: source.fields,
    chartCommit,
    valuesSecret,
    supports,
    request: newRequest(),
    patches: kustomizePatches({ ...context, patches, amendments, rendered, namespace }),
  });

  // Before helm-controller 1.6 a chart of another name means an uninstall, unless the HelmRelease is new too.
  const running = textAt(old, 'status', 'history', '0', 'chartName') ?? posix.basename(chart.name);
  const wouldReinstall =
    running !== posix.basename(chart.name) && !supports('upgrade.chartNameChangeStrategy');
  // Otherwise only its HelmChart goes, so that the forced upgrade cannot find the old chart in a cache.
  const clears = old && !isSameChart ? (wouldReinstall ? 'HelmRelease' : 'HelmChart') : undefined;
  const helpers: KubeObject[] = [...source.objects, { ...secret, immutable: true }];
  return { type: 'flux-release', helpers, helmRelease, clears, keys: wanted.map(({ key }) => key) };
}
