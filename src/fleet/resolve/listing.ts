import * as z from 'zod';

import { lazy, someOf } from '../../collections.ts';
import { isConfigId, type Policy } from '../desired-set.ts';
import type { Cluster, Fleet, Profile } from '../load-fleet.ts';
import { finderOf } from '../objects.ts';
import { OPENING } from '../references.ts';
import { describeMismatch, selects } from '../selector.ts';
import { isTemplated } from '../substitution.ts';
import type { ConfigMember, Member, ReleaseMember } from './members.ts';
import type { BuiltDefinition } from './resolve-built.ts';
import {
  FROM_A_LIST,
  objectTemplates,
  profilesByText,
  writtenConfig,
  writtenIn,
  writtenObject,
  writtenRelease,
} from './written.ts';

/** Where a thing's text stands. With this, a later commit alone shows whether someone deleted that text. */
export const originSchema = z.object({
  /** Absent if a ledger from before origins is all that is known. */
  file: z.string().optional(),
  profile: z.string().optional(),
  /** Its name as written, if a variable goes into that. */
  template: z.string().optional(),
  /** How many profiles that do not select the cluster list it too. */
  elsewhere: z.int().optional(),
});
export type Origin = z.output<typeof originSchema>;

/** Why a cluster no longer has a thing: its text was deleted, it only follows from something else, or its file is blank. */
export const causeSchema = z.union([
  z.object({ type: z.literal('stated') }),
  z.object({ type: z.enum(['implied', 'blank']), why: z.string() }),
]);
export type Cause = z.output<typeof causeSchema>;

/** A release, a config entry or one of its objects. */
export interface Thing {
  /** An object's is its key. */
  readonly id: string;
  /** For an object, the config entry that applies it. */
  readonly entry?: string | undefined;
  readonly origin?: Origin | undefined;
}

export function isReleaseThing({ id, entry }: Thing): boolean {
  return entry === undefined && !isConfigId(id);
}

export type RemovalPolicy = Pick<Policy, 'onRemove' | 'allowDelete'>;

export interface ListedThing extends Thing, RemovalPolicy {
  readonly origin: Origin;
  /** What `approvedUninstalls` knows it by: a release's id, or the path of a config entry. */
  readonly name: string;
}

/** How the id begins of a thing that stands for all objects of a built entry. Any change of the entry drops it. */
export const BUILT = 'built/';
/** The same, for an object that a built entry's own files hold under the name that it is built with. */
export const WRITTEN = 'written/';

export function writtenId(entry: string, object: string): string {
  return `${WRITTEN}${object}/${entry}`;
}

function builtThings(entry: string, { digest, manifests }: BuiltDefinition): (Thing & { origin: Origin })[] {
  const written = [...writtenIn(manifests).objects].map((template) => ({
    id: writtenId(entry, template),
    entry,
    origin: { template },
  }));
  return [{ id: `${BUILT}${digest}/${entry}`, entry, origin: {} }, ...written];
}

const STATED: Cause = { type: 'stated' };
const implied = (why: string): Cause => ({ type: 'implied', why });
const blank = (file: string): Cause => ({ type: 'blank', why: `${file} is blank` });
export const UNTOLD = implied('git does not show that its text was deleted');

interface Members {
  readonly releases: readonly ReleaseMember[];
  readonly configs: readonly ConfigMember[];
}

/** All that one commit lists for one cluster, and where. Nothing is worked out until it is asked for. */
export class Listing {
  readonly #fleet: Fleet;
  readonly #cluster: Cluster;
  readonly #members: Members;

  constructor(fleet: Fleet, cluster: Cluster, members: Members) {
    this.#fleet = fleet;
    this.#cluster = cluster;
    this.#members = members;
  }

  releases(): ListedThing[] {
    return this.#members.releases.map((member) => {
      const { id, source, definition } = member;
      const { onRemove, allowDelete } = definition.release.policy;
      return { id, name: id, origin: this.#originOf(member, writtenRelease(source)), onRemove, allowDelete };
    });
  }

  /** The config entries, each followed by its objects. */
  config(): ListedThing[] {
    return this.#members.configs.flatMap((member) => {
      const { path, onRemove, allowDelete } = member.definition.entry;
      const shared = { name: path, onRemove, allowDelete };
      const objects = member.parts.map(({ key, place, template }) => ({
        id: key,
        entry: member.id,
        origin: { file: place.file, template },
        ...shared,
      }));
      const { built } = member.definition;
      const ofBuilt = (built ? builtThings(member.id, built) : []).map((thing) => ({ ...thing, ...shared }));
      return [
        { id: member.id, origin: this.#originOf(member, writtenConfig(member.source)), ...shared },
        ...objects,
        ...ofBuilt,
      ];
    });
  }

  find(id: string): ListedThing | undefined {
    return this.#finder()(id);
  }

  /** Also of an object of a built entry, if its text can be told. */
  originOf(id: string, entry = ''): Origin | undefined {
    return (this.find(id) ?? this.find(writtenId(entry, writtenObject(id))))?.origin;
  }

  keepsWhatItBuilds(entry: string): boolean {
    const definition = this.#members.configs.find(({ id }) => id === entry)?.definition;
    return definition?.built !== undefined && definition.entry.onRemove === 'keep';
  }

  /** What this lists, and a later commit does not. */
  missingFrom(later: Listing): ListedThing[] {
    return [...this.releases(), ...this.config()].filter(({ id }) => !later.find(id));
  }

  /** Why this commit lacks a thing that an earlier one had. Nothing for an object whose whole entry has left. */
  causeOf({ id, entry, origin = {} }: Thing): Cause | undefined {
    if (this.#cluster.spec.decommission) return STATED;
    return entry === undefined ? this.#causeInProfiles(id, origin) : this.#causeInFiles(entry, origin);
  }

  readonly #finder = lazy(() =>
    finderOf([...this.releases(), ...this.config()].map((thing) => [thing.id, thing] as const)),
  );

  #originOf({ id, source, winners }: Member<unknown>, text: string): Origin {
    const others = profilesByText(this.#fleet)
      .get(text)
      ?.filter((profile) => !this.#isSelectedBy(profile));
    return {
      file: source.file,
      profile: winners[0].name,
      template: text === id ? undefined : text,
      elsewhere: others?.length || undefined,
    };
  }

  #isSelectedBy({ selector }: Profile): boolean {
    return selects(selector, this.#cluster.labels);
  }

  #causeInProfiles(id: string, { file, profile, template, elsewhere = 0 }: Origin): Cause {
    const { files, profiles } = this.#fleet;
    const own = profiles.find(({ name }) => name === profile);
    const blanked = file ?? (own ? undefined : [...files].find(([, { isBlank }]) => isBlank)?.[0]);
    if (blanked !== undefined && files.get(blanked)?.isBlank) return blank(blanked);

    const listers = profilesByText(this.#fleet).get(template ?? id) ?? [];
    // If its text stands in more of the other profiles than before, it was moved there and not deleted.
    const isMoved = listers.length > elsewhere && (file !== undefined || !own);
    const homes = own && listers.includes(own) ? [own] : isMoved ? listers : [];
    const selecting = homes.find((one) => this.#isSelectedBy(one));
    if (selecting) return implied(`${template ?? id} in ${selecting.source.file} gives another name now`);
    const [home, ...others] = homes;
    if (others.length > 0)
      return implied(
        `it has moved, and none of the profiles ${someOf(homes.map(({ name }) => name))} selects the cluster`,
      );
    if (home) {
      const mismatch = describeMismatch(home.selector, this.#cluster.labels);
      return implied(`profile ${home.name} in ${home.source.file} does not select the cluster: ${mismatch}`);
    }
    const isInProfiles = (path: string): boolean => path.startsWith('profiles/');
    if (!own && isInProfiles(file ?? 'profiles/') && ![...files.keys()].some(isInProfiles))
      return implied('profiles/ is gone');
    const siblings = isConfigId(id) ? own?.config.map(writtenConfig) : own?.releases.map(writtenRelease);
    return file === undefined && siblings?.some((text) => text.includes(OPENING)) ? UNTOLD : STATED;
  }

  #causeInFiles(entry: string, { file, template }: Origin): Cause | undefined {
    const { configs } = this.#members;
    const own = configs.find(({ id }) => id === entry)?.definition;
    if (!own) return undefined;
    if (own.built) {
      const { objects, blank: blanked } = writtenIn(own.built.manifests);
      if (blanked !== undefined) return blank(blanked);
      const isDeleted =
        file === undefined && template !== undefined && objects.size > 0 && !objects.has(template);
      return isDeleted ? STATED : implied(`${own.entry.path} no longer builds it`);
    }
    if (file === undefined) {
      const blanked = own.files.find(({ isBlank }) => isBlank);
      return blanked ? blank(blanked.path) : UNTOLD;
    }
    const found = configs.flatMap(({ definition }) => definition.files).find(({ path }) => path === file);
    if (!found) return own.parts.length > 0 ? STATED : implied(`${own.entry.path} has no manifests left`);
    if (found.isBlank) return blank(file);
    const isStillWritten =
      template === FROM_A_LIST
        ? found.documents.some(isTemplated)
        : template !== undefined && objectTemplates(found).includes(template);
    return isStillWritten ? implied(`a variable gives other names in ${file} now`) : STATED;
  }
}
