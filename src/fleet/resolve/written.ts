import { remember } from '../../collections.ts';
import type { Source } from '../decode.ts';
import { configId } from '../desired-set.ts';
import type { Fleet, Profile } from '../load-fleet.ts';
import { withoutLists } from '../manifests.ts';
import { idOfKey } from '../objects.ts';
import { Problems } from '../problem.ts';
import type { TextFile } from '../recipe.ts';
import { OPENING } from '../references.ts';
import { cleanPath } from '../repo-files.ts';
import { isTemplated } from '../substitution.ts';
import { childOf, textOf } from '../yaml/nodes.ts';
import { parseYaml } from '../yaml/parse-yaml.ts';
import { locationOf } from './resolve-built.ts';
import { isBlank, type YamlFile } from './sources.ts';

// Names as people wrote them, before variables. They tell whether a thing's text is still in the repository.

/** Stands for the name of an object that a variable's list of items brought. */
export const FROM_A_LIST = '';

/** A release's id, such as `shop/api` or `shop/api-${cluster.name}`. */
export function writtenRelease({ node }: Source): string {
  return textOf(node) ?? `${textOf(node, 'namespace') ?? ''}/${textOf(node, 'name') ?? ''}`;
}

export function writtenConfig({ node, file }: Source): string {
  const written = textOf(node) ?? textOf(node, 'path') ?? '.';
  const path = written.includes(OPENING) ? written : cleanPath(written, { file });
  return configId(
    locationOf({ git: textOf(node, 'git'), url: textOf(node, 'url'), path }),
    textOf(node, 'namespace'),
  );
}

/** For each object of a file, its kind and name if they hold a reference. */
export function objectTemplates({ documents }: YamlFile): (string | undefined)[] {
  return withoutLists(documents).map((node) => {
    const [kind, metadata] = [childOf(node, 'kind'), childOf(node, 'metadata')];
    const parts = [kind, childOf(metadata, 'namespace'), childOf(metadata, 'name') ?? metadata ?? node];
    return parts.some((part) => part && isTemplated(part))
      ? parts.map((part) => textOf(part) ?? '').join('/')
      : undefined;
  });
}

/** `Kind/name`, from an object's key. A kustomization may give the namespace. */
export function writtenObject(key: string): string {
  const { kind, name } = idOfKey(key);
  return `${kind}/${name}`;
}

export interface WrittenManifests {
  /** Each object as `Kind/name`. There is none if a file cannot be read. */
  readonly objects: ReadonlySet<string>;
  readonly blank: string | undefined;
}

const manifests = new WeakMap<readonly TextFile[], WrittenManifests>();

/** What the own files of a built entry hold. */
export function writtenIn(files: readonly TextFile[]): WrittenManifests {
  return remember(manifests, files, () => {
    const problems = new Problems();
    const parsed = files.map((file) => ({
      ...file,
      documents: problems.attempt(() => parseYaml(file.text, file.path)) ?? [],
    }));
    const nodes = problems.list.length > 0 ? [] : parsed.flatMap(({ documents }) => withoutLists(documents));
    return {
      objects: new Set(
        nodes.map((node) => `${textOf(node, 'kind') ?? ''}/${textOf(node, 'metadata', 'name') ?? ''}`),
      ),
      blank: parsed.find(({ text, documents }) => problems.list.length === 0 && isBlank(text, documents))
        ?.path,
    };
  });
}

const indexes = new WeakMap<Fleet, Map<string, Profile[]>>();

/** The profiles that list each release and config entry, by its id as written. */
export function profilesByText(fleet: Fleet): ReadonlyMap<string, readonly Profile[]> {
  return remember(indexes, fleet, () => {
    const index = new Map<string, Profile[]>();
    for (const profile of fleet.profiles) {
      const texts = new Set([...profile.releases.map(writtenRelease), ...profile.config.map(writtenConfig)]);
      for (const text of texts) remember(index, text, () => []).push(profile);
    }
    return index;
  });
}
