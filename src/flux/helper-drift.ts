import type { Drift } from '../decide/drift-report.ts';
import { annotationOf, MANAGER } from '../decide/marks.ts';
import { driftedField } from '../decide/repair.ts';
import { isKubeObject, keyOf, type KubeObject } from '../fleet/objects.ts';
import { jsonIn, isObject, sameJson, textAt, valueAt, type JsonObject } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { FluxObjects } from './flux-objects.ts';
import { SOURCE } from './helm-release.ts';
import { helperMetadata, VALUES_KEY, valuesSecret } from './sources.ts';
import { referencesOf } from './unused-helpers.ts';

export interface HelperDrift extends Pick<Drift, 'type' | 'fields'> {
  readonly key: string;
  /** What to make again. Without it only an upgrade repairs it, since Flux may have acted on the change. */
  readonly original?: KubeObject | undefined;
}

/** How the objects that a HelmRelease reads differ from what was written: its values, its source and its logins. */
export async function helperDrift(
  kube: KubeClient,
  flux: FluxObjects,
  helmRelease: KubeObject,
  values: JsonObject,
): Promise<HelperDrift[]> {
  const { namespace = '' } = helmRelease.metadata;
  const name = textAt(helmRelease, 'spec', 'valuesFrom', '0', 'name') ?? '';
  const found = await Promise.all([
    ofValues(kube, valuesSecret(helperMetadata(flux.fleet, namespace, name), values), values),
    ofSource(kube, flux, helmRelease),
  ]);
  return found.flat();
}

async function ofValues(kube: KubeClient, original: KubeObject, values: JsonObject): Promise<HelperDrift[]> {
  const key = keyOf(original);
  const live = await kube.get(key);
  if (!live) return [{ key, type: 'missing', fields: [], original }];
  const text = Buffer.from(textAt(live, 'data', VALUES_KEY) ?? '', 'base64').toString();
  if (sameJson(jsonIn(text), values)) return [];
  return [{ key, type: 'changed', fields: [driftedField(live, ['data', VALUES_KEY], MANAGER)] }];
}

async function ofSource(
  kube: KubeClient,
  flux: FluxObjects,
  helmRelease: KubeObject,
): Promise<HelperDrift[]> {
  const { spec, metadata } = helmRelease;
  const reference = valueAt(spec, 'chartRef') ?? valueAt(spec, 'chart', 'spec', 'sourceRef');
  const [kind = '', name = ''] = [textAt(reference, 'kind'), textAt(reference, 'name')];
  const key = `${kind}.source.toolkit.fluxcd.io/${metadata.namespace ?? ''}/${name}`;
  const noted = jsonIn(annotationOf(helmRelease, SOURCE) ?? '');
  const original = isKubeObject(noted) && keyOf(noted) === key ? noted : undefined;
  const source = original ?? (await kube.get(key));
  if (!source) return [{ key, type: 'missing', fields: [] }];

  const logins = referencesOf(source).map((login) => `Secret/${login}`);
  const [fields, ...live] = await Promise.all([
    original ? flux.editsOf(original) : fieldsOfOthers(source),
    ...logins.map((login) => kube.get(login)),
  ]);
  const lost = logins.flatMap((login, at): HelperDrift[] =>
    live[at] ? [] : [{ key: login, type: 'missing', fields: [] }],
  );
  if (!fields) return [{ key, type: 'missing', fields: [], original }, ...lost];
  return fields.length > 0 ? [{ key, type: 'changed', fields }, ...lost] : lost;
}

/** The first release noted no source. Of those, only who wrote a field shows an edit. */
function fieldsOfOthers(source: KubeObject): Drift['fields'] {
  return Object.keys(isObject(source.spec) ? source.spec : {})
    .map((field) => driftedField(source, ['spec', field], MANAGER))
    .filter(({ managers }) => managers.length > 0);
}
