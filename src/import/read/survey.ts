import { posix } from 'node:path';

import { sortedBy } from '../../collections.ts';
import { InvalidRepository } from '../../fleet/problem.ts';
import { Findings } from '../findings.ts';
import { build, BuildFailed, IS_KUSTOMIZATION, readPlain, type Built } from './build.ts';
import type { Reading } from './reading.ts';

export const IS_YAML = /\.ya?ml$/i;

/** Hidden folders and installed packages hold nothing that is deployed. */
export function isOwnFolder(folder: string): boolean {
  return !/(^|\/)(\.[^/]+|node_modules)$/.test(folder);
}

/** The YAML files under the source whose text matches. The templates of charts are not YAML, and are given apart. */
export async function filesWith(
  { repository, findings }: Reading,
  pattern: RegExp,
): Promise<{ manifests: string[]; templates: string[] }> {
  const all = await repository.files.under(repository.path, isOwnFolder);
  const charts = all
    .filter((path) => posix.basename(path) === 'Chart.yaml')
    .map((path) => posix.join(posix.dirname(path), 'templates/'));
  const found = { manifests: [] as string[], templates: [] as string[] };
  for (const path of all.filter((one) => IS_YAML.test(one))) {
    const text = await findings.attempt(() => repository.files.text(path));
    if (text !== undefined && pattern.test(text))
      found[charts.some((folder) => path.startsWith(folder)) ? 'templates' : 'manifests'].push(path);
  }
  return found;
}

/** What came of looking at one place where the old tool may begin. */
export interface Exploration<T> {
  readonly value: T;
  readonly findings: Findings;
  /** The paths of the files that it read. */
  readonly read: ReadonlySet<string>;
}

/**
 * Explores each start, and keeps those that are not a part of another: a base, or what an app of apps applies.
 * `filesOf` gives the files by which a start is known.
 */
export async function outermost<Start, T>(
  reading: Reading,
  starts: readonly Start[],
  filesOf: (start: Start) => readonly string[],
  explore: (start: Start, reading: Reading) => Promise<Omit<Exploration<T>, 'findings'>>,
): Promise<Exploration<T>[]> {
  let kept: (Exploration<T> & { readonly own: readonly string[] })[] = [];
  const isPartOf = (own: readonly string[], { read }: Exploration<T>): boolean =>
    own.length > 0 && own.every((path) => read.has(path));
  for (const start of starts) {
    reading.signal.throwIfAborted();
    const own = filesOf(start);
    if (kept.some((other) => isPartOf(own, other))) continue;
    const findings = new Findings();
    const next = { ...(await explore(start, { ...reading, findings })), findings, own };
    kept = [...kept.filter((other) => !isPartOf(other.own, next)), next];
  }
  for (const { findings } of kept) reading.findings.add(findings);
  return kept;
}

/**
 * The ways in which these files may be applied: through a kustomization that reads them, or else as they are.
 * What is broken is reported if it has one of the `needed` files.
 */
export async function startsFor(
  reading: Reading,
  paths: readonly string[],
  needed = paths,
): Promise<Built[]> {
  const { files } = reading.repository;
  const { builds, failures } = await buildEach(reading);
  const all = [...builds, ...failures.map(({ built }) => built)];
  for (const { built, problems } of failures) {
    const isOutermost = !all.some((other) => other !== built && readsKustomization(other, built.folder));
    if (!isOutermost || !needed.some((path) => built.read.has(path))) continue;
    const fix = 'Mend it, and import again. Until then, its files are imported without what it changes.';
    reading.findings.problems.push(...problems.map((one) => ({ ...one, fix })));
  }
  const isBase = (one: Built): boolean =>
    builds.some((other) => other !== one && [...one.read].every((path) => other.read.has(path)));
  const relevant = builds.filter((one) => !isBase(one) && paths.some((path) => one.read.has(path)));
  const plain = [];
  for (const path of sortedBy(
    paths.filter((one) => !relevant.some(({ read }) => read.has(one))),
    byDepth,
  )) {
    const findings = needed.includes(path) ? reading.findings : new Findings();
    plain.push(await findings.attempt(() => readPlain(files, posix.dirname(path), [path])));
  }
  return [...relevant, ...plain.filter((one) => one !== undefined)];
}

/** Builds each kustomization that no earlier build has read. */
async function buildEach(reading: Reading): Promise<{ builds: Built[]; failures: BuildFailed[] }> {
  const { files, path: source } = reading.repository;
  const all = await files.under(source, (folder) => !/(^|\/)\.[^/]+$/.test(folder));
  const folders = all.filter((path) => IS_KUSTOMIZATION.test(path)).map((path) => posix.dirname(path));
  const [builds, failures] = [[] as Built[], [] as BuildFailed[]];
  for (const folder of sortedBy(new Set(folders), byDepth)) {
    if (builds.some((one) => readsKustomization(one, folder))) continue;
    try {
      builds.push(await build(reading, files, [folder, { file: folder }]));
    } catch (error) {
      if (error instanceof BuildFailed) failures.push(error);
      else if (!(error instanceof InvalidRepository)) throw error;
    }
  }
  return { builds, failures };
}

function readsKustomization({ read }: Built, folder: string): boolean {
  return [...read].some((path) => posix.dirname(path) === folder && IS_KUSTOMIZATION.test(path));
}

export function byDepth(path: string): string {
  return `${String(path === '.' ? 0 : path.split('/').length).padStart(3)} ${path}`;
}
