import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';

import { annotationOf } from '../decide/marks.ts';
import type { WantedObject } from '../decide/observations.ts';
import type { Operation } from '../decide/operations.ts';
import { chartIdentity } from '../fleet/desired-set.ts';
import type { AliasesOf } from '../fleet/object-ref.ts';
import type { Rendering } from '../helm/renderer.ts';
import { textAt } from '../json.ts';
import { foldStringData, objectsOf } from '../plan/manifest.ts';
import type { FluxObjects } from './flux-objects.ts';
import { CHART, CHART_COMMIT, helmReleaseFor, newRequest } from './helm-release.ts';
import { kustomizePatches } from './kustomize-patches.ts';
import { helperMetadata, sourceFor, valuesSecret, type SourceContext } from './sources.ts';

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
  { rendering: { release, patches, values, chart: prepared }, manifests, wanted, commit }: HandOver,
): Promise<Operation> {
  const { fleet } = flux;
  const { id, name, namespace, chart } = release;
  const [old, supports] = await Promise.all([flux.read(id), flux.supports()]);
  const root = chart.type === 'local' ? (await context.origin())?.root : undefined;
  const path = chart.type === 'remote' ? '' : `./${posix.join(root ?? '', chart.path)}`;
  // A local chart that has moved is not at its new path in the commit that it is pinned to.
  const isSameChart =
    annotationOf(old, CHART) === chartIdentity(chart) &&
    (chart.type === 'remote' || textAt(old, 'spec', 'chart', 'spec', 'chart') === path);
  const chartCommit =
    chart.type === 'local' ? (isSameChart && annotationOf(old, CHART_COMMIT)) || commit : undefined;
  const source = await sourceFor(
    prepared.location ?? { type: 'git', path, commit: chartCommit, ...(chart.type === 'git' && chart.pin) },
    namespace,
    context,
  );

  const secret = valuesSecret(
    helperMetadata(fleet, namespace, `${name}-values-${randomUUID().slice(0, 8)}`),
    values,
  );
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
    chart: source,
    chartCommit,
    valuesSecret: secret.metadata.name,
    supports,
    request: newRequest(),
    patches: kustomizePatches({ ...context, patches, amendments, rendered, namespace }),
  });

  // Before helm-controller 1.6 a chart of another name means an uninstall, unless the HelmRelease is new too.
  const running = textAt(old, 'status', 'history', '0', 'chartName') ?? posix.basename(chart.name);
  const wouldReinstall =
    running !== posix.basename(chart.name) && !supports('upgrade.chartNameChangeStrategy');
  // Otherwise only its HelmChart goes, so that the forced upgrade cannot find the old chart in a cache.
  const isStale = old && (!isSameChart || (await flux.editsOf(source.source))?.length);
  const clears = isStale ? (wouldReinstall ? 'HelmRelease' : 'HelmChart') : undefined;
  const helpers = [...source.logins, source.source, secret];
  return { type: 'flux-release', helpers, helmRelease, clears, keys: wanted.map(({ key }) => key) };
}
