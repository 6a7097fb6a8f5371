import { isAbsolute, posix } from 'node:path';

import { Problems, refuse, type Place } from '../../fleet/problem.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { isObject, objectsAt, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Chart, Release } from '../model.ts';
import { gitChart, localChart, ociChart, remoteChart } from '../read/charts.ts';
import { patchesOf } from '../read/patches.ts';
import type { Reading } from '../read/reading.ts';
import { typedSetValue, Values } from '../read/values.ts';
import { AMBIGUOUS, isAmbiguous, type Evaluated } from './evaluate.ts';
import type { Helmfile } from './helmfile-program.ts';
import { decidesOn } from './secrets.ts';

const READ =
  'name namespace chart chartPath version values valuesTemplate secrets set setString setTemplate needs installed installedTemplate condition kubeContext wait waitTemplate timeout createNamespace missingFileHandler valuesPathPrefix labels hooks inherit plainHttp devel jsonPatches strategicMergePatches'.split(
    ' ',
  );
const REFUSED = ['transformers', 'postRenderer', 'forceNamespace', 'dependencies', 'reuseValues'];

type Placed = Evaluated & { readonly place: Place };

export async function releaseOf(reading: Reading, helmfile: Helmfile, evaluated: Placed): Promise<Release> {
  const { state, spec, place, identity } = evaluated;
  const { findings } = reading;
  const setting = (field: string): Json | undefined =>
    spec[field] ?? valueAt(state.spec, 'helmDefaults', field);
  const pathOf = (written: string): string =>
    isAbsolute(written) ? helmfile.inRepository(written) : posix.join(posix.dirname(state.file), written);
  const templates = [
    state.file,
    ...[spec.values ?? []]
      .flat()
      .flatMap((entry) => (typeof entry === 'string' && entry.endsWith('.gotmpl') ? [pathOf(entry)] : [])),
  ];
  const texts =
    evaluated.secrets.length > 0
      ? await new Problems().settleAll(templates.map((path) => reading.repository.files.text(path)))
      : [];
  if (evaluated.usesSecretsOfEnvironment || texts.some((text) => decidesOn(text, evaluated.secrets)))
    refuse(
      place,
      "it uses the environment's secrets in a template",
      "Move those values to a file under the release's own secrets, and import again.",
    );
  const refused = REFUSED.find((field) => setting(field));
  if (refused !== undefined)
    refuse(
      place,
      `it has ${refused}`,
      refused === 'reuseValues'
        ? 'Write all its values in git, from helm get values.'
        : 'Write that as patches, or as a chart of your own.',
    );
  findings.noteOtherFields(spec, READ, () => place, "a release's ");
  if (objectsAt(spec, 'hooks').length > 0)
    findings.problem(
      place,
      `the hooks of ${identity.name} run commands, which Fermata does not`,
      'The release is converted without them. Make each a hook of the chart, or config.',
    );

  const values = await valuesOf(reading, evaluated, pathOf);
  const dependsOn = [spec.needs ?? []].flat().flatMap((need) => {
    const [name, namespace] = typeof need === 'string' ? need.split('/').reverse() : [];
    return name ? [`${namespace || identity.namespace}/${name}`] : [];
  });
  const timeout = setting('timeout');
  const fields = {
    patches: await patchesIn(reading, evaluated, pathOf),
    crds: valueAt(state.spec, 'helmDefaults', 'skipCRDs') === true ? 'skip' : 'create',
    wait: spec.wait === false ? false : undefined,
    timeout: typeof timeout === 'number' && timeout > 0 && timeout !== 300 ? `${timeout}s` : undefined,
  };
  return {
    ...identity,
    place,
    chart: await chartOf(reading, evaluated, pathOf),
    ...values.result,
    dependsOn,
    fields,
  };
}

async function valuesOf(
  { repository: { files } }: Reading,
  { spec, embedded, inOldYaml, place }: Placed,
  pathOf: (written: string) => string,
): Promise<Values> {
  const values = new Values();
  const [contents, oldContents] = [[embedded.values ?? []].flat(), [inOldYaml?.values ?? []].flat()];
  const prefix = textAt(spec, 'valuesPathPrefix') ?? '';
  const written = [spec.values ?? []].flat();
  const found = await Promise.all(
    written.map(async (entry) => (typeof entry === 'string' ? files.find(pathOf(prefix + entry)) : entry)),
  );
  if (found.filter((one) => one !== undefined).length !== contents.length)
    refuse(
      place,
      'it reads a values file that is ignored by git, outside the repository, or named by a pattern',
      'Commit it, encrypted if need be, and name it plainly.',
    );
  for (const [index, entry] of written.entries()) {
    if (found[index] === undefined) continue;
    const [content, old] = [contents.shift(), oldContents.shift()];
    const path = typeof entry === 'string' ? pathOf(prefix + entry) : undefined;
    if (path?.endsWith('.gotmpl') && old === undefined && isAmbiguous(content))
      refuse(
        place,
        `${path} gives a yes, no, on, off or date, which Helm and helmfile read differently`,
        'Write true or false there, or put it in a plain values file.',
      );
    if (path !== undefined && !path.endsWith('.gotmpl')) await values.addFile(files, path, place);
    else if (isObject(content))
      values.add(path === undefined ? content : (asHelmReads(content, old) as JsonObject));
  }
  for (const entry of [spec.secrets ?? []].flat()) {
    if (typeof entry !== 'string' || entry.endsWith('.gotmpl'))
      refuse(
        place,
        'its secrets are inline or a template',
        'Put them in a plain file that sops encrypted, and import again.',
      );
    // Helmfile has refused one that is missing and may not be.
    if (await files.find(pathOf(prefix + entry))) await values.addFile(files, pathOf(prefix + entry), place);
  }
  for (const field of ['set', 'setString']) {
    for (const entry of objectsAt(spec, field)) {
      const typed = (value: Json): Json =>
        typedSetValue(typeof value === 'object' ? '' : String(value), field === 'setString');
      const [name = '', file] = [textAt(entry, 'name'), textAt(entry, 'file')];
      if (entry.value !== undefined && entry.value !== '') values.set(name, typed(entry.value), place);
      else if (file) values.set(name, Buffer.from(await files.bytes(pathOf(file), place)).toString(), place);
      else if (Array.isArray(entry.values) && entry.values.length > 0)
        values.set(name, entry.values.map(typed), place);
    }
  }
  const { values: plain, overrides } = values.result;
  if (/\b(secret)?ref\+[a-z]+:\/\//.test(toJson([plain, overrides])))
    refuse(
      place,
      'its values fetch a secret with ref+',
      'Put that value in a file that sops encrypted, or read it with valuesFrom.',
    );
  return values;
}

/** Each entry is a patch, or a file of them. Helmfile applies the strategic ones first. */
async function patchesIn(
  { repository: { files } }: Reading,
  { spec, place }: Placed,
  pathOf: (written: string) => string,
): Promise<JsonObject[]> {
  const patches: JsonObject[] = [];
  for (const field of ['strategicMergePatches', 'jsonPatches']) {
    for (const entry of [spec[field] ?? []].flat()) {
      if (typeof entry === 'string' && entry.endsWith('.gotmpl'))
        refuse(
          place,
          `its patch ${entry} is a template`,
          'Write it in the helmfile itself, and import again.',
        );
      const bodies =
        typeof entry === 'string'
          ? parseYaml(await files.text(pathOf(entry), place), pathOf(entry)).map((node) => valueOf(node))
          : [entry];
      for (const body of bodies)
        patches.push(
          ...patchesOf(
            field === 'jsonPatches'
              ? { target: valueAt(body, 'target'), patch: toJson(valueAt(body, 'patch')) }
              : { patch: toJson(body) },
            place,
          ),
        );
    }
  }
  return patches;
}

/** Helmfile embeds a template's bare `yes` as text, but hands Helm the template's own text, where it is true. */
function asHelmReads(value: Json, inOldYaml: Json | undefined): Json {
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, child = null]) => [key, asHelmReads(child, valueAt(inOldYaml, key))]),
    );
  if (Array.isArray(value))
    return value.map((item, index) => asHelmReads(item, valueAt(inOldYaml, String(index))));
  const isReadOtherwise =
    typeof value === 'string' &&
    AMBIGUOUS.test(value) &&
    (typeof inOldYaml === 'boolean' || value.length > 3);
  return isReadOtherwise ? (inOldYaml ?? value) : value;
}

async function chartOf(
  { repository: { files }, findings }: Reading,
  { state, spec, place }: Placed,
  pathOf: (written: string) => string,
): Promise<Chart> {
  const [written = '', version] = [
    textAt(spec, 'chart'),
    typeof spec.version === 'object' ? undefined : spec.version?.toString(),
  ];
  const wanted = version || (spec.devel === true ? '>=0.0.0-0' : undefined);
  const [, git, folder = '.', query] =
    /^git::(.+?\.git|.+?(?=@[^/]*[^@]*$|(?<!:)\/\/))(?:(?:@|\/\/)([^?]*))?(?:\?(.*))?$/.exec(written) ?? [];
  if (git !== undefined) return gitChart(git, new URLSearchParams(query).get('ref') ?? undefined, folder);
  if (written.startsWith('oci://')) {
    const [, address = written, tag] = /^(.*\/[^/:]+):([^/]+)$/.exec(written) ?? [];
    return ociChart(address, tag ?? wanted, { plainHttp: spec.plainHttp === true });
  }
  if (written.includes('://'))
    refuse(
      place,
      `its chart is at an address`,
      'Commit the archive, or name its repository, and import again.',
    );
  const [alias, ...name] = written.split('/');
  const repository = objectsAt(state.spec, 'repositories').find((one) => one.name === alias);
  if (!repository || (await files.find(pathOf(written)))) {
    if (name.length === 1 && !/^\./.test(written) && !(await files.find(pathOf(written))))
      refuse(
        place,
        `its chart is in ${alias ?? ''}, which its helmfile does not list`,
        'Add that under repositories, and import again.',
      );
    return localChart(files, pathOf(written), place);
  }
  const url = textAt(repository, 'url') ?? '';
  if (repository.verify === true)
    findings.note(
      place,
      "a chart's signature is no longer checked",
      'If it is signed with cosign, name its key under registries.',
    );
  const access = {
    secret: (repository.username ?? repository.caFile ?? repository.certFile) ? alias : undefined,
    plainHttp: repository.plainHttp === true,
  };
  return remoteChart(
    repository.oci === true ? `oci://${url.replace(/^oci:\/\//, '')}` : url,
    name.join('/'),
    wanted,
    access,
  );
}
