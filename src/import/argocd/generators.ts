import { posix } from 'node:path';

import { minimatch } from 'minimatch';

import { sortedSet } from '../../collections.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { isEmptySelector, selects, type Selector } from '../../fleet/selector.ts';
import { mergeValues } from '../../fleet/values.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { isObject, objectsAt, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Reading } from '../read/reading.ts';
import { readSelector } from '../read/selector.ts';
import { reference } from '../references.ts';
import { IN_CLUSTER, type ArgoCluster } from './clusters.ts';

/** One set of parameters, which gives one Application. */
export interface Parameters {
  readonly values: JsonObject;
  /** The generator's own `template`. */
  readonly template?: Json | undefined;
  /** It stands for any cluster with these labels, since git does not say which there are. */
  readonly selector?: Selector | undefined;
}

export interface Generating {
  readonly reading: Reading;
  readonly clusters: readonly ArgoCluster[];
  readonly place: Place;
  readonly isGoTemplate: boolean;
  /** Renders each text of each value with its parameters. */
  render(jobs: readonly { value: Json; parameters: Parameters }[]): Promise<Json[]>;
}

const MOST_APPLICATIONS = 10_000;

export async function generate(generator: JsonObject, context: Generating): Promise<Parameters[]> {
  const [kind = '', spec] = Object.entries(generator).find(([key]) => key !== 'selector') ?? [];
  const own = await parametersOf(kind, spec, context);
  if (own.length > MOST_APPLICATIONS) refuseTooMany(context.place);
  const extra = valueAt(spec, 'values');
  const rendered = isObject(extra)
    ? await context.render(own.map((parameters) => ({ value: extra, parameters })))
    : [];
  const all = own.map((one, index) => ({
    ...one,
    values: mergeValues([one.values, { values: rendered[index] }]),
    template: valueAt(spec, 'template') ?? one.template,
  }));
  const selector = readSelector(generator.selector, context.place);
  return all.filter(({ values }) => selects(selector, flattened(values)));
}

async function parametersOf(
  kind: string,
  spec: Json | undefined,
  context: Generating,
): Promise<Parameters[]> {
  switch (kind) {
    case 'list': {
      const inText = parseYaml(textAt(spec, 'elementsYaml') ?? '', context.place.file).flatMap((node) =>
        objectsAt(valueOf(node)),
      );
      return [...objectsAt(spec, 'elements'), ...inText].map((values) => ({ values }));
    }
    case 'clusters':
      return fromClusters(spec, context);
    case 'git':
      return fromGit(spec, context);
    case 'matrix':
      return fromMatrix(objectsAt(spec, 'generators'), context);
    case 'merge':
      return fromMerge(spec, context);
    default:
      return refuse(
        context.place,
        `has a ${kind} generator, which asks another service`,
        'Export the Applications that it has made, with kubectl, and import those.',
      );
  }
}

function fromClusters(spec: Json | undefined, { clusters, reading, place }: Generating): Parameters[] {
  if (valueAt(spec, 'flatList') === true)
    refuse(
      place,
      'has a generator with flatList',
      'Export the Application that it has made, with kubectl, and import that.',
    );
  const selector = readSelector(valueAt(spec, 'selector'), place);
  const isForAll = isEmptySelector(selector);
  if (clusters.length === 0) {
    reading.findings.note(
      place,
      "git does not have Argo CD's clusters, so a profile selects them by label",
      "Add a Cluster for each, with its labels. Or save Argo CD's cluster Secrets beside this file, and import again.",
    );
    return [
      {
        values: { name: reference('name'), nameNormalized: reference('name'), server: reference('name') },
        selector,
      },
    ];
  }
  const local =
    isForAll && !clusters.some(({ server }) => server.startsWith(IN_CLUSTER.server))
      ? [{ ...IN_CLUSTER, labels: {}, annotations: {} }]
      : [];
  return [...clusters.filter(({ labels }) => selects(selector, labels)), ...local].map(
    ({ name, server, labels, annotations }) => ({
      values: {
        name,
        nameNormalized: normalized(name),
        server,
        project: '',
        metadata: { labels, annotations },
      },
    }),
  );
}

async function fromGit(
  spec: Json | undefined,
  { reading: { repository }, place, isGoTemplate }: Generating,
): Promise<Parameters[]> {
  const [folders, patterns] = [objectsAt(spec, 'directories'), objectsAt(spec, 'files')];
  const entries = [...folders, ...patterns].map((entry) => ({
    glob: (textAt(entry, 'path') ?? '').replace(/^\.\/|\/$/g, ''),
    isExcluded: entry.exclude === true,
  }));
  const starts = sortedSet(entries.map(({ glob }) => /^(.*?)\/?[^/]*[*?[{]/.exec(glob)?.[1] ?? glob));
  if (!(await repository.isAt(textAt(spec, 'repoURL') ?? '', starts[0] || '.')))
    refuse(
      place,
      `has a git generator for ${textAt(spec, 'repoURL') ?? ''}, which is another repository`,
      'Export the Applications that it has made, with kubectl, and import those.',
    );
  const files = await repository.at(textAt(spec, 'revision'), place);
  const all = sortedSet((await Promise.all(starts.map((start) => files.under(start)))).flat());
  const above = (path: string): string[] => (path === '.' ? [] : [path, ...above(posix.dirname(path))]);
  // By default Argo CD has git match files, and there a star takes slashes too.
  const asGitMatches = (path: string, glob: string): boolean =>
    minimatch(path.replaceAll('/', '\0'), glob.replaceAll('/', '\0').replaceAll('**', '*'), { dot: true });
  const matches = (path: string, glob: string): boolean =>
    minimatch(path, glob) || (folders.length === 0 && asGitMatches(path, glob));
  const candidates = folders.length > 0 ? sortedSet(all.flatMap((path) => above(posix.dirname(path)))) : all;
  const found = candidates.filter((path) => {
    const matching = entries.filter(({ glob }) => matches(path, glob));
    return matching.length > 0 && !matching.some(({ isExcluded }) => isExcluded);
  });

  const results: Parameters[] = [];
  for (const match of found) {
    const [path, filename] = folders.length > 0 ? [match] : [posix.dirname(match), posix.basename(match)];
    const basename = posix.basename(path);
    const names = {
      basename,
      basenameNormalized: normalized(basename),
      filename,
      filenameNormalized: filename && normalized(filename),
    };
    const prefix = textAt(spec, 'pathParamPrefix');
    const flat = {
      path,
      ...Object.fromEntries(Object.entries(names).map(([key, name]) => [`path.${key}`, name])),
      ...Object.fromEntries(path.split('/').map((step, at) => [`path[${at}]`, step])),
    };
    const own: JsonObject = isGoTemplate ? { path: { path, ...names, segments: path.split('/') } } : flat;
    const [content = {}] =
      filename === undefined ? [] : parseYaml(await files.text(match), match).map((node) => valueOf(node));
    for (const values of objectsAt([content].flat()))
      results.push({ values: { ...values, ...(prefix ? { [prefix]: own } : own) } });
  }
  return results;
}

/** The second generator may use the parameters of the first. */
async function fromMatrix(
  [first = {}, second = {}]: readonly JsonObject[],
  context: Generating,
): Promise<Parameters[]> {
  const results: Parameters[] = [];
  const outer = await generate(first, context);
  // Its own `values` and `template` are rendered later, with both sets.
  const [kind = ''] = Object.keys(second).filter((key) => key !== 'selector');
  const { values, template, ...spec } = isObject(second[kind]) ? second[kind] : ({} as JsonObject);
  const specs = await context.render(outer.map((parameters) => ({ value: spec, parameters })));
  for (const [index, one] of outer.entries()) {
    const withOuter = (inner: Parameters): Parameters => ({
      values: mergeValues([inner.values, one.values]),
      selector: one.selector ?? inner.selector,
    });
    const render: Generating['render'] = (jobs) =>
      context.render(jobs.map((job) => ({ ...job, parameters: withOuter(job.parameters) })));
    const inner = await generate(
      { ...second, [kind]: { ...(specs[index] as JsonObject), values } },
      { ...context, render },
    );
    if (results.push(...inner.map(withOuter)) > MOST_APPLICATIONS) refuseTooMany(context.place);
  }
  return results;
}

async function fromMerge(spec: Json | undefined, context: Generating): Promise<Parameters[]> {
  const [base = [], ...others] = await Promise.all(
    objectsAt(spec, 'generators').map((one) => generate(one, context)),
  );
  if ([...base, ...others.flat()].some(({ selector }) => selector))
    refuse(
      context.place,
      "merges by cluster, and git does not have Argo CD's clusters",
      'Save its cluster Secrets beside this file, and import again. Their logins are not read.',
    );
  const keyOf = ({ values }: Parameters): string =>
    toJson(
      [valueAt(spec, 'mergeKeys') ?? []]
        .flat()
        .map((key) => (typeof key === 'string' ? flattened(values)[key] : null)),
    );
  return base.map((one) => ({
    values: mergeValues(
      [one, ...others.flat().filter((other) => keyOf(other) === keyOf(one))].map(({ values }) => values),
    ),
  }));
}

function refuseTooMany(place: Place): never {
  return refuse(place, `makes over ${MOST_APPLICATIONS} Applications`, 'Split it.');
}

/** As texts, by keys with dots. */
export function flattened(value: Json | undefined, prefix = ''): Record<string, string> {
  if (typeof value !== 'object' || value === null)
    return value === undefined ? {} : { [prefix]: String(value) };
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) =>
      Object.entries(flattened(child, prefix ? `${prefix}.${key}` : key)),
    ),
  );
}

function normalized(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^-a-z0-9.]/g, '-')
    .replace(/^[-.]+|[-.]+$/g, '');
}
