import { posix } from 'node:path';

import { sortedBy, sortedSet } from '../../collections.ts';
import { hasKustomization } from '../read/build.ts';
import type { Reading } from '../read/reading.ts';
import { byDepth } from '../read/survey.ts';

/** A folder that a Flux may have been pointed at. */
export interface Home {
  readonly name: string;
  readonly folder: string;
}

/**
 * The folders under `clusters/`, or else those that were bootstrapped, or else the outermost that hold a
 * Kustomization. `paths` are the files with Flux's objects.
 */
export async function findHomes({ repository }: Reading, paths: readonly string[]): Promise<Home[]> {
  const { files, path: source } = repository;
  const top = (await files.find(source))?.type === 'file' ? posix.dirname(source) : source;
  const outermost = (folders: readonly string[]): string[] =>
    sortedBy(folders, byDepth).filter(
      (folder) =>
        !folders.some((other) => other !== folder && (other === '.' || folder.startsWith(`${other}/`))),
    );
  const holders: string[] = [];
  for (const path of paths) {
    const text = await files.text(path);
    if (/apiVersion"?:\s*"?kustomize\.toolkit\.fluxcd\.io/.test(text)) holders.push(posix.dirname(path));
  }
  const all = await files.under(top, (folder) => !/(^|\/)\.[^/]+$/.test(folder));
  const folders = sortedSet(all.map((path) => posix.dirname(path)));
  const bootstrapped = all
    .filter((path) => /(^|\/)gotk-sync\.yaml$/.test(path))
    .map((path) => posix.dirname(posix.dirname(path)));

  const inClusters: string[] = [];
  for (const folder of folders.filter((one) => /(^|\/)clusters\/./.test(one))) {
    const hasObjects = paths.some((path) => posix.dirname(path) === folder);
    if (hasObjects || (await hasKustomization(files, folder)))
      inClusters.push(folder.replace(/\/flux-system$/, ''));
  }
  const shallowest = sortedBy(holders, byDepth).filter(
    (folder, _, [first = '']) => folder.split('/').length === first.split('/').length,
  );
  const found =
    [inClusters, bootstrapped, shallowest, [top]]
      .map((some) => outermost(sortedSet(some)))
      .find((some) => some.length > 0) ?? [];
  return found.map((folder) => ({ folder, name: nameOf(folder, found, repository.root) }));
}

/** The part of its path that tells it from the others. */
function nameOf(folder: string, all: readonly string[], root: string): string {
  const [, own] = /(?:^|\/)clusters\/(.+)/.exec(folder) ?? [];
  const steps = folder.split('/');
  const telling = steps.filter((step, depth) => all.some((other) => other.split('/')[depth] !== step));
  const isUnique = all.filter((other) => other.endsWith(`clusters/${own ?? ''}`)).length === 1;
  return (
    (isUnique ? own : telling.join('/'))?.replaceAll('/', '-') ||
    posix.basename(folder === '.' ? root : folder)
  );
}
