import { posix } from 'node:path';

import { minimatch } from 'minimatch';

import { refuse, type Place } from '../../fleet/problem.ts';
import { isObject, objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import type { Chart, Release } from '../model.ts';
import { gitChart, localChart, ociChart, remoteChart } from '../read/charts.ts';
import { placeIn, styleOf, type Document, type Files } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { readSetValue, Values } from '../read/values.ts';
import { referencesIn, spell } from '../references.ts';

const READ =
  'valueFiles parameters releaseName values valuesObject fileParameters ignoreMissingValueFiles skipCrds namespace kubeVersion apiVersions skipSchemaValidation'.split(
    ' ',
  );

/** One source of an Application. */
export interface Source {
  readonly application: Document;
  readonly spec: JsonObject;
  /** Where it stands in the Application. */
  readonly steps: readonly (string | number)[];
  readonly place: Place;
  /** Set if it is in the repository that is imported. */
  readonly files: Files | undefined;
  readonly path: string;
}

export function releaseIdentity({
  application: { object },
  spec,
}: Source): Pick<Release, 'name' | 'namespace'> {
  return {
    name: textAt(spec, 'helm', 'releaseName') || object.metadata.name,
    namespace:
      textAt(spec, 'helm', 'namespace') || textAt(object, 'spec', 'destination', 'namespace') || 'default',
  };
}

/** `all` are the Application's sources, which a values file may name by their `ref`. */
export async function releaseOf(reading: Reading, source: Source, all: readonly Source[]): Promise<Release> {
  const { application, spec, steps, place } = source;
  const { helm } = spec;
  const at = (...path: (string | number)[]): Place => placeIn(application, ...steps, 'helm', ...path);
  reading.findings.noteOtherFields(helm, READ, at, "an Application's helm.");
  for (const field of ['kubeVersion', 'apiVersions', 'skipSchemaValidation'].filter((one) =>
    valueAt(helm, one),
  ))
    reading.findings.note(
      at(field),
      `helm.${field} is left out, which may change the render`,
      "A chart now sees the real cluster, and checks its values. Read the takeover's dry run.",
    );
  const values = new Values();
  for (const [index, written] of [valueAt(helm, 'valueFiles') ?? []].flat().entries()) {
    // It is the chart's own, whose defaults apply anyway.
    if (
      typeof written !== 'string' ||
      (index === 0 && posix.normalize(written) === 'values.yaml' && !(await hasNulls(source)))
    )
      continue;
    const { files, path } = await locate(reading, written, source, all, at('valueFiles', index));
    const isPattern = /[*?[]/.test(path);
    const paths = isPattern
      ? (await files.under(/^(.*?)\/?[^/]*[*?[]/.exec(path)?.[1] ?? '.')).filter((one) =>
          minimatch(one, path),
        )
      : [path];
    for (const one of paths) {
      if (valueAt(helm, 'ignoreMissingValueFiles') === true && !(await files.find(one))) continue;
      await values.addFile(files, one, at('valueFiles', index));
    }
  }
  const [object, text] = [valueAt(helm, 'valuesObject'), textAt(helm, 'values')];
  if (isObject(object))
    values.add(object, styleOf(application, ...steps.map(String), 'helm', 'valuesObject'));
  else if (text !== undefined) values.addText(text, at('values'));
  // Helm takes every --set before any --set-string.
  const parameters = [...objectsAt(helm, 'parameters').entries()].sort(
    ([, a], [, b]) => Number(a.forceString === true) - Number(b.forceString === true),
  );
  for (const [index, { name, value = '', forceString }] of parameters) {
    const written = withBuildVariables(
      typeof value === 'object' ? '' : String(value),
      source,
      at('parameters', index),
    );
    values.set(
      typeof name === 'string' ? name : '',
      readSetValue(written, forceString === true),
      at('parameters', index),
    );
  }
  for (const [index, entry] of objectsAt(helm, 'fileParameters').entries()) {
    const { files, path } = await locate(
      reading,
      textAt(entry, 'path') ?? '',
      source,
      all,
      at('fileParameters', index),
    );
    values.set(
      textAt(entry, 'name') ?? '',
      Buffer.from(await files.bytes(path, at('fileParameters', index))).toString(),
      at('fileParameters', index),
    );
  }
  const fields = { crds: valueAt(helm, 'skipCrds') === true ? 'skip' : undefined };
  return {
    ...releaseIdentity(source),
    place,
    chart: await chartOf(source),
    ...values.result,
    dependsOn: [],
    fields,
  };
}

/** A null that is passed as a value deletes a subchart's default in more cases than one that is a default. */
async function hasNulls({ files, path }: Source): Promise<boolean> {
  const file = posix.join(path, 'values.yaml');
  return (
    files !== undefined &&
    (await files.find(file)) !== undefined &&
    /^[^#\n]*:\s+(null|~)\s*(#.*)?$/m.test(await files.text(file))
  );
}

async function chartOf({ spec, files, path, place }: Source): Promise<Chart> {
  const [url = '', name] = [textAt(spec, 'repoURL'), textAt(spec, 'chart')];
  const revision = typeof spec.targetRevision === 'object' ? undefined : spec.targetRevision?.toString();
  if (name)
    return remoteChart(
      url.includes('://') ? url : `oci://${url}`,
      name,
      revision === 'HEAD' ? undefined : revision,
    );
  if (url.startsWith('oci://')) return ociChart(url, revision);
  return files ? localChart(files, path, place) : gitChart(url, revision, path);
}

async function locate(
  { repository }: Reading,
  given: string,
  source: Source,
  all: readonly Source[],
  place: Place,
): Promise<{ files: Files; path: string }> {
  const written = given.replace(/^secrets(\+[-\w]+)?:\/\/(.*\?)?/, '');
  if (referencesIn(written).length > 0)
    refuse(
      place,
      `reads ${spell(written)}, and git does not have Argo CD's clusters`,
      'Save its cluster Secrets beside this file, and import again. Their logins are not read.',
    );
  const [, ref, rest = ''] = /^\$([-\w]+)\/(.*)/.exec(written) ?? [];
  const holder = all.find(({ spec }) => ref !== undefined && spec.ref === ref);
  const own = holder ? rest : withBuildVariables(written, source, place);
  const path = posix.normalize(
    holder || own.startsWith('/') ? own.replace(/^\/+/, '') : posix.join(source.path, own),
  );
  const url = textAt(holder?.spec, 'repoURL') ?? '';
  const files = holder
    ? (await repository.isAt(url, posix.dirname(path) === '.' ? path : (path.split('/')[0] ?? ''))) &&
      (await repository.at(textAt(holder.spec, 'targetRevision'), place))
    : source.files;
  if (!files || own.includes('://'))
    refuse(
      place,
      `reads ${written}, which is not in this repository`,
      'Copy those values into the Application, and import again.',
    );
  return { files, path };
}

/** Argo CD's build environment. `$$` is a dollar, and any variable that it does not have is empty. */
function withBuildVariables(text: string, { application: { object }, spec }: Source, place: Place): string {
  const known: Record<string, string | undefined> = {
    ARGOCD_APP_NAME: object.metadata.name,
    ARGOCD_APP_NAMESPACE: textAt(object, 'spec', 'destination', 'namespace'),
    ARGOCD_APP_PROJECT_NAME: textAt(object, 'spec', 'project'),
    ARGOCD_APP_SOURCE_PATH: textAt(spec, 'path'),
    ARGOCD_APP_SOURCE_REPO_URL: textAt(spec, 'repoURL'),
    ARGOCD_APP_SOURCE_TARGET_REVISION: textAt(spec, 'targetRevision'),
  };
  return text.replace(/\$(?:\$|\{(\w+)\}|(\d|\w+))/g, (whole, braced?: string, bare?: string) => {
    const name = braced ?? bare;
    if (name === undefined) return '$';
    if (/^(ARGOCD_APP_REVISION|KUBE_)/.test(name))
      refuse(place, `uses ${whole}, which changes with each sync`, 'Write a value there, and import again.');
    return Object.hasOwn(known, name) ? (known[name] ?? '') : '';
  });
}
