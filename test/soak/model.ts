import type { Dice } from './dice.ts';

export const COLOURS = ['blue', 'green'] as const;
export type Colour = (typeof COLOURS)[number];
/** The two config entries. Each holds one half of what feeds the releases. */
export const ENTRIES = ['left', 'right'] as const;

export const SLIPS = [
  'break a file',
  'mistype a label',
  'blank the profiles',
  'blank a config file',
  'delete profiles/',
] as const;
export type Slip = (typeof SLIPS)[number];

export interface Release {
  name: string;
  profile: string;
  value: number;
  /** Its Deployment's selector, which is immutable. */
  selector: number;
  /** Whether it reads both halves of the feed by `valuesFrom`. */
  fed: boolean;
  /** Whether Jobs run before and after each revision, and before the uninstall. */
  hooked: boolean;
  /** Whether its pods take a while to become ready. */
  slow: boolean;
  /** Set if only a cluster of that colour has it. */
  only?: Colour;
}

/** An object that can pass from owner to owner. A claim is of a kept kind. */
export interface Thing {
  name: string;
  kind: 'ConfigMap' | 'PersistentVolumeClaim';
  /** A release's name, or one of `ENTRIES`. */
  owner: string;
}

/** One commit of a repository. */
export interface Model {
  colour: Colour;
  /** The profile of each config entry. */
  entries: Record<(typeof ENTRIES)[number], string>;
  releases: Release[];
  things: Thing[];
  feed: number;
  /** A mistake in this commit alone, which must remove nothing from a cluster. */
  slip?: Slip;
  /** The release whose last hook fails, in this commit alone. */
  failing?: string;
}

export const FIRST: Model = {
  colour: 'blue',
  entries: { left: 'base', right: 'apps' },
  releases: [
    { name: 'web', profile: 'apps', value: 0, selector: 0, fed: true, hooked: false, slow: true },
    { name: 'db', profile: 'base', value: 0, selector: 0, fed: false, hooked: true, slow: false },
  ],
  things: [
    { name: 'notes', kind: 'ConfigMap', owner: 'web' },
    { name: 'rules', kind: 'ConfigMap', owner: 'left' },
    { name: 'data', kind: 'PersistentVolumeClaim', owner: 'db' },
  ],
  feed: 0,
};

export const releasesOf = (model: Model) =>
  model.releases.filter(({ only = model.colour }) => only === model.colour);
export const ownersOf = (model: Model) => [...ENTRIES, ...releasesOf(model).map(({ name }) => name)];
export const thingsOf = (model: Model) => model.things.filter(({ owner }) => ownersOf(model).includes(owner));

/** Edits a model in place. `n` is a number that no earlier edit was given. */
type Edit = (model: Model, dice: Dice, n: number) => unknown;

const move: Edit = (model, dice) => {
  const thing = dice.pick(model.things);
  thing.owner = dice.pick(ownersOf(model).filter((owner) => owner !== thing.owner));
};

const EDITS: Record<string, Edit> = {
  relabel: (model) => (model.colour = model.colour === 'blue' ? 'green' : 'blue'),
  'rename a profile'(model, dice, n) {
    const { profile } = dice.pick(model.releases);
    for (const release of model.releases) if (release.profile === profile) release.profile = `profile-${n}`;
    for (const entry of ENTRIES) if (model.entries[entry] === profile) model.entries[entry] = `profile-${n}`;
  },
  'split a profile': (model, dice, n) => (dice.pick(model.releases).profile = `profile-${n}`),
  'add a release'(model, dice, n) {
    if (model.releases.length > 3) model.releases.shift();
    const { profile } = dice.pick(model.releases);
    const only = dice.chance(30) ? model.colour : undefined;
    const [fed, hooked, slow] = [50, 40, 30].map(dice.chance);
    model.releases.push({ name: `app-${n}`, profile, value: n, selector: 0, fed, hooked, slow, only });
  },
  'remove a release': (model, dice) =>
    model.releases.length > 1 && model.releases.splice(dice.below(model.releases.length), 1),
  'rename a release'(model, dice, n) {
    const release = dice.pick(model.releases);
    for (const thing of model.things) if (thing.owner === release.name) thing.owner = `app-${n}`;
    release.name = `app-${n}`;
  },
  'change values': (model, dice, n) => (dice.pick(model.releases).value = n),
  'change the feed': (model, _, n) => (model.feed = n),
  'change an immutable field': (model, dice, n) => (dice.pick(model.releases).selector = n),
  'move an object': move,
  'move two objects': (...args) => [move(...args), move(...args)],
  'replace an object'(model, dice, n) {
    const index = dice.below(model.things.length);
    model.things[index] = { ...model.things[index], name: `thing-${n}`, owner: dice.pick(ownersOf(model)) };
  },
};

/** Whether a cluster can come to equal it. */
export const isSound = ({ slip, failing }: Model) => slip === undefined && failing === undefined;

/** Whether a release may get its values. A blank config file is the one slip that leaves the releases listed. */
export const canBeDeployed = ({ slip }: Model) => slip === undefined || slip === 'blank a config file';

/** The commit that follows a history, and what it does. */
export function nextCommit(history: readonly Model[], dice: Dice): { model: Model; edits: string[] } {
  const mended = (back: number) => ({
    ...structuredClone(history[history.length - back]),
    slip: undefined,
    failing: undefined,
  });
  const model = mended(1);
  if (history.length > 1 && dice.chance(15)) return { model: mended(2), edits: ['revert'] };
  if (dice.chance(15)) {
    const slip = dice.pick(SLIPS);
    return { model: { ...model, slip }, edits: [slip] };
  }
  const edits = Array.from({ length: 1 + dice.below(2) }, () => dice.pick(Object.keys(EDITS)));
  for (const [index, edit] of edits.entries()) EDITS[edit](model, dice, history.length * 2 + index);
  if (!dice.chance(15)) return { model, edits };
  return { model: { ...model, failing: dice.pick(model.releases).name }, edits: [...edits, 'fail a hook'] };
}
