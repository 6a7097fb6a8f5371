import { posix } from 'node:path';

import { EXACT_VERSION } from '../../fleet/fields.ts';
import { refuse } from '../../fleet/problem.ts';
import { textAt, valueAt } from '../../json.ts';
import type { Findings } from '../findings.ts';
import type { Chart } from '../model.ts';
import { gitChart, localChart, ociChart, remoteChart } from '../read/charts.ts';
import { placeIn, type Document } from '../read/files.ts';
import { Values } from '../read/values.ts';
import { accessTo, type Objects } from './sources.ts';

/** Adds the chart's own `valuesFiles` to `values`. */
export async function chartOf(
  findings: Findings,
  release: Document,
  objects: Objects,
  values: Values,
): Promise<Chart> {
  const chartRef = valueAt(release.object, 'spec', 'chartRef');
  const place = placeIn(release, 'spec', chartRef ? 'chartRef' : 'chart');
  const named = chartRef ? objects.require(chartRef, release, place) : undefined;
  const noteSignature = (holder: Document, ...path: string[]): void => {
    if (valueAt(holder.object, ...path, 'verify'))
      findings.note(
        placeIn(holder, ...path, 'verify'),
        "a chart's signature is no longer checked",
        'If it is signed with a key, name that under registries, as cosign.',
      );
  };
  if (named?.object.kind === 'OCIRepository') {
    noteSignature(named, 'spec');
    return chartInRegistry(findings, named);
  }
  if (named?.object.kind === 'ArtifactGenerator') {
    const located = await objects.locate(chartRef, release, '.', place);
    const [top] =
      located.type === 'own'
        ? (await located.files.under('.')).filter((path) => /^([^/]+\/)?Chart\.yaml$/.test(path))
        : [];
    if (located.type === 'own') return localChart(located.files, posix.dirname(top ?? 'Chart.yaml'), place);
  }

  const [holder, path] = named ? [named, ['spec']] : [release, ['spec', 'chart', 'spec']];
  noteSignature(holder, ...path);
  const spec = valueAt(holder.object, ...path);
  const [name, sourceRef, valuesFiles] = [
    textAt(spec, 'chart'),
    valueAt(spec, 'sourceRef'),
    [valueAt(spec, 'valuesFiles') ?? valueAt(spec, 'valuesFile') ?? []].flat(),
  ];
  if (name === undefined) refuse(place, 'it names no chart', 'Give it chart or chartRef, and import again.');
  const located =
    textAt(sourceRef, 'kind') === 'HelmRepository'
      ? undefined
      : await objects.locate(sourceRef, holder, name, place);
  if (located?.type === 'own') {
    const top = located.path.slice(0, located.path.length - posix.normalize(name).replace(/\/$/, '').length);
    for (const file of valuesFiles
      .filter((one) => typeof one === 'string')
      .map((one) => posix.join(top, one))) {
      if (valueAt(spec, 'ignoreMissingValuesFiles') !== true || (await located.files.find(file)))
        await values.addFile(located.files, file, place);
    }
    return localChart(located.files, located.path, place);
  }
  if (
    valuesFiles.some(
      (file) =>
        typeof file === 'string' && !/^values\.yaml$/.test(posix.relative(located ? name : '.', file)),
    )
  )
    refuse(
      place,
      'it takes valuesFiles from a chart that is not in this repository',
      'Copy those values into the HelmRelease, and import again.',
    );
  if (located) return gitChart(located.git, located.ref, name, located.access);
  const repository = objects.require(sourceRef, holder, place);
  noteProvider(findings, repository);
  const version = valueAt(spec, 'version');
  return remoteChart(
    textAt(repository.object, 'spec', 'url') ?? '',
    name,
    typeof version === 'object' ? undefined : version?.toString(),
    accessTo(repository),
  );
}

function chartInRegistry(findings: Findings, source: Document): Chart {
  const at = (...path: string[]): string | undefined => textAt(source.object, 'spec', ...path);
  const [digest, tag] = [at('ref', 'digest'), at('ref', 'tag')];
  const version = digest ? tag : (at('ref', 'semver') ?? tag);
  if (
    (digest ?? !at('ref', 'semver')) &&
    !EXACT_VERSION.test(tag?.replace('_', '+').replace(/\ue0f0.*\ue0f1/, '1') ?? '')
  )
    refuse(
      placeIn(source, 'spec', 'ref'),
      `its source has the tag ${tag ?? 'latest'}, which is no version`,
      "Give it the chart's version as its tag, and import again.",
    );
  if (at('ref', 'semverFilter'))
    refuse(
      placeIn(source, 'spec', 'ref'),
      'its source has a semverFilter',
      'Give it a range or a tag alone, and import again.',
    );
  if (valueAt(source.object, 'spec', 'layerSelector'))
    findings.noteOtherFields(
      { layerSelector: true },
      [],
      (field) => placeIn(source, 'spec', field),
      "an OCIRepository's ",
    );
  noteProvider(findings, source);
  const chart = ociChart(at('url') ?? '', version, accessTo(source));
  return chart.type === 'remote' ? { ...chart, fields: { ...chart.fields, digest } } : chart;
}

function noteProvider(findings: Findings, source: Document): void {
  const provider = textAt(source.object, 'spec', 'provider') ?? 'generic';
  if (provider !== 'generic')
    findings.note(
      placeIn(source, 'spec', 'provider'),
      `Flux logs in to a registry through ${provider}`,
      'Add it under registries, with ecr: true or a secret.',
    );
}
