import * as z from 'zod';

import { groupBy, sortedBy } from '../collections.ts';
import { decode, placeOf, problemsBeforeSubstitution, type Source } from './decode.ts';
import { clusterDocument, fleetDocument, profileDocumentOf } from './documents.ts';
import type { Connection, FleetDocument } from './documents.ts';
import { configSpec, releaseSpec } from './entries.ts';
import type { FileTree } from './file-tree.ts';
import { loadRegistry } from './load-registry.ts';
import { LOCK_FILE, lockedPins, readLockFile, UNREAD_PINS, type Pin, type Pins } from './lock-file.ts';
import { describePlace, distinctProblems, Problems, refuse, type Place, type Problem } from './problem.ts';
import { RepoFiles, type Found } from './repo-files.ts';
import { isBlank, isYamlName, Sources } from './resolve/sources.ts';
import { checkStaticFiles } from './resolve/static-files.ts';
import { selects, type Labels, type Selector } from './selector.ts';
import { mergeVars, type Scope } from './substitution.ts';
import { decodeText } from './yaml/decode-text.ts';
import { childOf, itemsOf, textOf, type MapNode, type YamlNode } from './yaml/nodes.ts';
import { parseYaml } from './yaml/parse-yaml.ts';

export interface Cluster {
  readonly name: string;
  readonly labels: Labels;
  readonly connection: Connection;
  readonly spec: z.output<typeof clusterDocument>['spec'];
  readonly source: Source;
}

export interface Profile {
  readonly name: string;
  readonly selector: Selector;
  readonly priority: number;
  readonly dependsOn: readonly string[];
  readonly config: readonly Source[];
  readonly releases: readonly Source[];
  readonly source: Source;
}

/** The documents of one commit. */
export interface Fleet {
  readonly name: string;
  readonly spec: FleetDocument['spec'];
  readonly clusters: readonly Cluster[];
  readonly profiles: readonly Profile[];
  /** The YAML files under `profiles/` and `clusters/`, and whether each is blank. */
  readonly files: ReadonlyMap<string, { readonly isBlank: boolean }>;
  readonly sources: Sources;
  scopeOf(cluster: Cluster): Scope;
  /** Of a field of the Fleet document. */
  placeOf(...path: readonly PropertyKey[]): Place;
}

export type FleetReading =
  | { readonly valid: true; readonly fleet: Fleet }
  /** `partial` is what could be read. It serves to find more problems, and must never be applied. */
  | { readonly valid: false; readonly problems: readonly Problem[]; readonly partial: Fleet };

export const ROOT_FILE = 'fermata.yaml';
const NO_VARS: MapNode = { kind: 'map', line: 0, entries: [] };
const anyDocument = z.object({ kind: z.enum(['Fleet', 'Cluster', 'Profile']) });
const profileDocument = profileDocumentOf(z.unknown(), z.unknown());

/** `pins` stand in for those of the lock file. */
export async function loadFleet(tree: FileTree, pins?: Pins): Promise<FleetReading> {
  const repo = new RepoFiles(tree);
  const problems = new Problems();
  const files = await readDocuments(repo, problems);
  const documents = [...files.values()].flatMap((file) => file.documents);
  const byKind = groupBy(documents, (source) => problems.attempt(() => decode(anyDocument, source).kind));
  const readAll = <T>(kind: 'Cluster' | 'Profile', read: (source: Source) => T): T[] =>
    (byKind.get(kind) ?? []).flatMap((source) => problems.attempt(() => read(source)) ?? []);

  const root = readRoot(byKind.get('Fleet') ?? [], problems);
  const clusters = unique(readAll('Cluster', readCluster), 'Cluster', problems);
  const profiles = unique(readAll('Profile', readProfile), 'Profile', problems);
  refuseSharedConnections(clusters, problems);

  const sources = new Sources(
    repo,
    pins ?? (await problems.settle(readPins(repo).then(lockedPins))) ?? UNREAD_PINS,
  );
  for (const source of byKind.get('Profile') ?? []) {
    const [releases, config] = [partsOf(source, 'releases'), partsOf(source, 'config')];
    problems.list.push(...releases.flatMap((part) => problemsBeforeSubstitution(releaseSpec, part)));
    problems.list.push(...config.flatMap((part) => problemsBeforeSubstitution(configSpec, part)));
    await problems.settle(checkStaticFiles(releases, config, sources));
  }

  const placeInRoot = (...path: readonly PropertyKey[]): Place =>
    root ? placeOf({ file: ROOT_FILE, node: root.node, path: [] }, ...path) : { file: ROOT_FILE };
  const written = root?.document.spec ?? fleetDocument.shape.spec.parse({});
  const registries = await problems.settleAll(
    written.registries.map((entry, index) =>
      loadRegistry(entry, repo, placeInRoot('spec', 'registries', index, 'cosign', 'key')),
    ),
  );
  const spec = { ...written, registries };
  const scopeOf = ({ name, labels, source }: Cluster): Scope => {
    const layers = spec.vars.flatMap(({ clusterSelector }, index) =>
      selects(clusterSelector, labels) ? [childOf(root?.node, 'spec', 'vars', index, 'values')] : [],
    );
    const maps = [...layers, childOf(source.node, 'spec', 'vars')].filter((node) => node?.kind === 'map');
    return { name, labels, vars: maps.reduce(mergeVars, NO_VARS) };
  };
  const fleet = {
    name: root?.document.metadata.name ?? '',
    spec,
    clusters,
    profiles,
    files,
    sources,
    scopeOf,
    placeOf: placeInRoot,
  };
  if (problems.list.length === 0) return { valid: true, fleet };
  return {
    valid: false,
    problems: distinctProblems(problems.list),
    partial: root ? fleet : { ...fleet, clusters: [] },
  };
}

/** A fleet to compare with. `none` is a commit from before there was one. */
export async function loadBase(tree: FileTree): Promise<Fleet | 'none' | 'invalid'> {
  if (!(await tree.list('')).some(({ name }) => name === ROOT_FILE)) return 'none';
  const reading = await loadFleet(tree);
  return reading.valid ? reading.fleet : 'invalid';
}

export async function readPins(repo: RepoFiles): Promise<Pin[]> {
  const file = await repo.find(LOCK_FILE, { file: LOCK_FILE });
  return file?.type === 'file' ? readLockFile(await repo.read(file)) : [];
}

async function readDocuments(
  repo: RepoFiles,
  problems: Problems,
): Promise<Map<string, { documents: Source[]; isBlank: boolean }>> {
  const listed = await problems.settleAll(
    [ROOT_FILE, 'clusters', 'profiles'].map(async (path): Promise<Found[]> => {
      const top = await repo.find(path, { file: path });
      if (top) return repo.walk(top, { file: path });
      // A misspelt folder would read as one that lists nothing, and that uninstalls.
      const misspelt = (await repo.namesAtTop()).find((name) => spelling(name) === path);
      if (misspelt !== undefined) refuse({ file: misspelt }, 'is not read', `Rename it to ${path}.`);
      return [];
    }),
  );
  const parsed = await problems.settleAll(
    listed
      .flat()
      .filter((file) => isYamlName(file.path))
      .map(async (found) => {
        const file = found.path;
        const text = decodeText(await repo.read(found), file);
        const nodes = parseYaml(text, file, { uniqueKeys: true });
        const documents = nodes.map((node): Source => ({ file, node, path: [] }));
        return [file, { documents, isBlank: isBlank(text, nodes) }] as const;
      }),
  );
  return new Map(parsed);
}

function spelling(name: string): string {
  return name.toLowerCase().replace(/\.yml$/, '.yaml');
}

function readRoot(
  fleets: readonly Source[],
  problems: Problems,
): { document: FleetDocument; node: YamlNode } | undefined {
  const root = fleets.find((source) => source.file === ROOT_FILE);
  for (const extra of fleets.filter((source) => source !== root)) {
    problems.add(placeOf(extra, 'kind'), 'is a Fleet out of place', `Keep one Fleet, in ${ROOT_FILE}.`);
  }
  if (!root) {
    if (!problems.list.some((problem) => spelling(problem.file) === ROOT_FILE)) {
      const fix = 'Point at the folder that holds it, or run fermata init to make one.';
      problems.add({ file: ROOT_FILE }, 'is missing, or holds no Fleet', fix);
    }
    return undefined;
  }
  const document = problems.attempt(() => decode(fleetDocument, root));
  return document && { document, node: root.node };
}

function readCluster(source: Source): Cluster {
  const { metadata, spec } = decode(clusterDocument, source);
  return { ...metadata, connection: spec.connection ?? { context: metadata.name }, spec, source };
}

function readProfile(source: Source): Profile {
  const { metadata, spec } = decode(profileDocument, source);
  return {
    name: metadata.name,
    selector: spec.clusterSelector,
    priority: spec.priority,
    dependsOn: spec.dependsOn,
    config: partsOf(source, 'config'),
    releases: partsOf(source, 'releases'),
    source,
  };
}

function partsOf({ file, node }: Source, list: string): Source[] {
  return itemsOf(node, 'spec', list).map((item, index) => ({
    file,
    node: item,
    path: ['spec', list, index],
  }));
}

function unique<T extends Cluster | Profile>(documents: readonly T[], kind: string, problems: Problems): T[] {
  return [
    ...groupBy(
      sortedBy(documents, (d) => d.name),
      (d) => d.name,
    ).values(),
  ].map(([first, ...others]) => {
    for (const { name, source } of others) {
      const message = `${kind} ${name} is also defined at ${describePlace(placeOf(first.source))}`;
      problems.add(placeOf(source, 'metadata', 'name'), message, 'Rename or remove one of them.');
    }
    return first;
  });
}

/** Two documents for one cluster would each claim its ledger. */
function refuseSharedConnections(clusters: readonly Cluster[], problems: Problems): void {
  for (const [first, ...others] of groupBy(clusters, (cluster) =>
    JSON.stringify(cluster.connection),
  ).values()) {
    for (const { source } of others) {
      const message = `is the same as that of cluster ${first.name}`;
      problems.add(placeOf(source, 'spec', 'connection'), message, 'Give each cluster its own connection.');
    }
  }
  const names = new Set(clusters.map((cluster) => cluster.name));
  for (const { name, source } of clusters) {
    const previous = textOf(source.node, 'spec', 'previousName');
    if (previous !== undefined && previous !== name && names.has(previous)) {
      const fix = 'Finish one rename before you use its old name again.';
      problems.add(
        placeOf(source, 'spec', 'previousName'),
        `names cluster ${previous}, which still exists`,
        fix,
      );
    }
  }
}
