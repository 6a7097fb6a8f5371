import { sortedBy } from '../../collections.ts';
import { nameOf } from '../../fleet/objects.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { type Chart, type Release } from '../model.ts';
import { gitChart, localChart, ociChart, remoteChart } from '../read/charts.ts';
import { Values } from '../read/values.ts';
import { type ProfileReading, inGit, referenced, isTemplate, textsOf } from './references.ts';

export async function releaseOf(
  reading: ProfileReading,
  entry: JsonObject,
  place: Place,
  shared: JsonObject,
): Promise<Release> {
  const text = (field: string): Promise<string> =>
    reading.instantiate(typeof entry[field] === 'object' ? '' : String(entry[field] ?? ''), place);
  const { options } = entry;
  if (
    [[], ['installOptions'], ['upgradeOptions']].some(
      (path) => valueAt(options, ...path, 'disableHooks') === true,
    )
  )
    refuse(place, 'it runs no hooks', 'Turn them off in the values, or remove each with a patch.');
  reading.findings.noteOtherFields(
    options,
    ['skipCRDs', 'timeout', 'wait', 'runTests'],
    () => place,
    "a chart's options.",
  );
  if (entry.signatureVerification ?? entry.provenanceVerification)
    reading.findings.note(
      place,
      "a chart's signature is no longer checked",
      'If it is signed with a key, name that under registries, as cosign.',
    );

  const values = new Values();
  values.addText(await text('values'), place);
  const sources = [];
  for (const from of objectsAt(entry, 'valuesFrom')) sources.push(await referenced(reading, from, place));
  // Templates come last, whatever their place in the list.
  for (const source of sortedBy(
    sources.filter((one) => one !== undefined),
    (one) => String(isTemplate(one)),
  )) {
    if (source.object.kind === 'Secret')
      refuse(
        place,
        `it takes values from ${nameOf(source.object)} on the management cluster`,
        'Put them in a values file, encrypt that with sops, and list it under valuesFiles.',
      );
    for (const one of await textsOf(reading, source)) values.addText(one, source.place);
  }
  const crds =
    valueAt(options, 'skipCRDs') === true
      ? 'skip'
      : valueAt(options, 'upgradeOptions', 'upgradeCRDs') === true
        ? undefined
        : 'create';
  const fields = {
    ...shared,
    crds,
    timeout: valueAt(options, 'timeout'),
    wait: valueAt(options, 'wait') === false ? false : undefined,
    test: valueAt(options, 'runTests') === true || undefined,
  };
  const chart = await chartOf(reading, entry, text, place);
  return {
    name: await text('releaseName'),
    namespace: await text('releaseNamespace'),
    place,
    chart,
    ...values.result,
    dependsOn: [],
    fields,
  };
}

async function chartOf(
  reading: ProfileReading,
  entry: JsonObject,
  text: (field: string) => Promise<string>,
  place: Place,
): Promise<Chart> {
  const [url, alias, written, version] = [
    await text('repositoryURL'),
    await text('repositoryName'),
    await text('chartName'),
    await text('chartVersion'),
  ];
  const [, kind, namespace, name, path = '.'] =
    /^(gitrepository|ocirepository|bucket):\/\/([^/]+)\/([^/]+)\/?(.+)?/i.exec(url) ?? [];
  if (kind !== undefined) {
    const source = await inGit(
      reading,
      { kind: /^git/i.test(kind) ? 'GitRepository' : kind, namespace, name },
      path,
      place,
    );
    return 'files' in source ? localChart(source.files, path, place) : gitChart(source.git, source.ref, path);
  }
  const config = entry.registryCredentialsConfig;
  const access = {
    secret: textAt(config, 'credentials', 'name'),
    plainHttp: valueAt(config, 'plainHTTP') === true,
  };
  const chart = written.startsWith(`${alias}/`) ? written.slice(alias.length + 1) : written;
  if (chart.startsWith('oci://')) return ociChart(chart, version, access);
  return remoteChart(url, chart, version, access);
}
