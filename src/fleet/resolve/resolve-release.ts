import { sortedSet } from '../../collections.ts';
import { digestOf } from '../../json.ts';
import { decode, placeOf, type Source } from '../decode.ts';
import { chartIdentity, type ChartRef, type DesiredRelease, type ReleaseContent } from '../desired-set.ts';
import { DEFAULT_RETRIES, releaseSpec, type ReleaseSpec } from '../entries.ts';
import { Problems, type Problem } from '../problem.ts';
import { substitute, type Scope } from '../substitution.ts';
import { valuesOfDocuments } from '../values.ts';
import type { ChartInRepo } from './local-chart.ts';
import { pinnedChart } from './pinned-chart.ts';
import type { Sources, YamlFile } from './sources.ts';

/** One profile's definition of a release. Clusters whose variables give the same one share it. */
export interface ReleaseDefinition {
  readonly release: Omit<DesiredRelease, 'profile' | 'needs' | 'config'>;
  /** Of `release`. */
  readonly digest: string;
  readonly dependsOn: readonly string[];
  readonly content: ReleaseContent;
  readonly localChart: ChartInRepo | undefined;
  /** Equal for definitions that would do the same. */
  fingerprint(): string;
}

/** Which release an entry defines. An entry that loses to another profile is read no further than this. */
export function releaseIdOf(source: Source, scope: Scope, sources: Sources): string {
  const { node } = source;
  const entries =
    node.kind === 'map' ? node.entries.filter((e) => e.text === 'name' || e.text === 'namespace') : [];
  if (entries.length < 2) return idOf(readSpec(source, scope));
  const values = entries.map((entry) => entry.value);
  return sources.shared(source, 'id', values, scope, () => {
    const names = substitute({ kind: 'map', line: node.line, entries }, scope, source.file);
    return idOf(decode(identity, { ...source, node: names }));
  });
}

const identity = releaseSpec.pick({ name: true, namespace: true });

function idOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

function readSpec(source: Source, scope: Scope): ReleaseSpec {
  return decode(releaseSpec, { ...source, node: substitute(source.node, scope, source.file) });
}

export async function resolveRelease(
  source: Source,
  scope: Scope,
  sources: Sources,
): Promise<ReleaseDefinition> {
  const named = await sources.shared(source, 'files', [source.node], scope, () =>
    findNamed(readSpec(source, scope), source, sources),
  );
  const templates = [source.node, ...named.files.flatMap(templatesIn)];
  return sources.shared(source, 'definition', templates, scope, () => define(named, scope, sources));
}

/** An entry, and the files of the repository that it names. */
interface Named {
  readonly spec: ReleaseSpec;
  readonly chart: ChartRef | undefined;
  readonly localChart: ChartInRepo | undefined;
  readonly files: readonly YamlFile[];
  /** Of finding those. They are reported together with the problems inside the files. */
  readonly problems: readonly Problem[];
}

async function findNamed(spec: ReleaseSpec, source: Source, sources: Sources): Promise<Named> {
  const problems = new Problems();
  const localChart =
    spec.chart.path === undefined || spec.chart.git !== undefined
      ? undefined
      : await problems.settle(sources.chart(spec.chart.path, placeOf(source, 'chart', 'path')));
  const chart =
    localChart?.ref ??
    (await problems.settle(pinnedChart(spec.chart, sources.pins, placeOf(source, 'chart'), idOf(spec))));
  const files = await problems.settleAll(
    spec.valuesFiles.map((entry, index) => {
      const { path, optional } = typeof entry === 'string' ? { path: entry, optional: false } : entry;
      return sources.valuesFile(path, optional, placeOf(source, 'valuesFiles', index));
    }),
  );
  return {
    spec,
    chart,
    localChart,
    files: files.filter((file) => file !== undefined),
    problems: problems.list,
  };
}

function define(
  { spec, chart: pinned, localChart, ...named }: Named,
  scope: Scope,
  sources: Sources,
): ReleaseDefinition {
  const {
    name,
    namespace,
    chart,
    valuesFiles,
    valuesFrom,
    values,
    patches,
    dependsOn,
    test,
    retries,
    ...policy
  } = spec;
  const inFull = (ids: readonly string[]): string[] =>
    sortedSet(ids.map((id) => (id.includes('/') ? id : `${namespace}/${id}`)));

  const problems = new Problems();
  problems.list.push(...named.problems);
  const layers = named.files.flatMap((file) => problems.attempt(() => readLayer(file, scope, sources)) ?? []);
  problems.throwIfAny();

  if (!pinned) throw new Error(`${idOf(spec)} has no chart`);
  const patchFields = (['merge', 'selector', 'optional'] as const).filter((field) =>
    patches.some((patch) => field in patch),
  );
  const release: ReleaseDefinition['release'] = {
    id: idOf(spec),
    namespace,
    name,
    chart: pinned,
    ...(patchFields.length > 0 && { patchFields }),
    content: digestOf([values, patches, layers.map((layer) => layer.digest)]),
    encrypted: layers.some(({ layer }) => 'encrypted' in layer),
    valuesFrom,
    policy: {
      ...policy,
      replaces: inFull(policy.replaces),
      ...(test && { test }),
      ...(retries !== undefined && retries !== DEFAULT_RETRIES && { retries }),
    },
  };
  return {
    release,
    digest: digestOf(release),
    dependsOn: inFull(dependsOn),
    content: { files: layers.map(({ layer }) => layer), values, patches },
    localChart,
    fingerprint: () => digestOf([{ ...release, chart: chartIdentity(release.chart) }, inFull(dependsOn)]),
  };
}

/** An encrypted file is substituted during the pass. */
function templatesIn({ documents, ciphertext }: YamlFile): YamlFile['documents'] {
  return ciphertext === undefined ? documents : [];
}

function readLayer(
  file: YamlFile,
  scope: Scope,
  sources: Sources,
): { layer: ReleaseContent['files'][number]; digest: string } {
  const { path, documents, ciphertext } = file;
  return sources.shared(file, 'values', templatesIn(file), scope, () => {
    const substituted = (): YamlFile['documents'] => documents.map((node) => substitute(node, scope, path));
    const layer =
      ciphertext === undefined
        ? { values: valuesOfDocuments(substituted(), path) }
        : { encrypted: { path, text: ciphertext } };
    return { layer, digest: digestOf(layer) };
  });
}
