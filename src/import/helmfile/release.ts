import { isAbsolute, posix } from 'node:path';

import { Problems, refuse } from '../../fleet/problem.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { objectsAt, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Chart, Release } from '../model.ts';
import { gitChart, localChart, ociChart, remoteChart } from '../read/charts.ts';
import { patchesOf } from '../read/patches.ts';
import type { Reading } from '../read/reading.ts';
import type { Helmfile } from './helmfile-program.ts';
import { decidesOn } from './secrets.ts';
import { type Placed, valuesOf } from './values.ts';

const READ =
  'name namespace chart chartPath version values valuesTemplate secrets set setString setTemplate needs installed installedTemplate condition kubeContext wait waitTemplate timeout createNamespace missingFileHandler valuesPathPrefix labels hooks inherit plainHttp devel jsonPatches strategicMergePatches'.split(
    ' ',
  );
const REFUSED = ['transformers', 'postRenderer', 'forceNamespace', 'dependencies', 'reuseValues'];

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
