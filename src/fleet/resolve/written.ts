import { remember } from '../../collections.ts';
import type { Source } from '../decode.ts';
import { configId } from '../desired-set.ts';
import type { Fleet, Profile } from '../load-fleet.ts';
import { withoutLists } from '../manifests.ts';
import { OPENING } from '../references.ts';
import { cleanPath } from '../repo-files.ts';
import { isTemplated } from '../substitution.ts';
import { childOf, textOf } from '../yaml/nodes.ts';
import { locationOf } from './resolve-built.ts';
import type { YamlFile } from './sources.ts';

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
