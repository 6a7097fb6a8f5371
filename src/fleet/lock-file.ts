import * as z from 'zod';

import { groupBy, sortedBy } from '../collections.ts';
import { digestOf } from '../json.ts';
import { decode, placeOf } from './decode.ts';
import * as field from './fields.ts';
import { refuse, type Place } from './problem.ts';
import { isInRange } from './version-range.ts';
import { decodeText } from './yaml/decode-text.ts';
import { emitYaml } from './yaml/emit-yaml.ts';
import { itemsOf, textOf } from './yaml/nodes.ts';
import { parseYaml } from './yaml/parse-yaml.ts';

export const LOCK_FILE = 'fermata.lock';
const VERSION = 1;
const FULL_COMMIT = /^[0-9a-f]{40}$/;

/** The repository whose own kustomizations name this source, if the fleet's do not. */
const via = z.string().optional();
const chartPin = z.strictObject({
  chart: z.string(),
  repo: z.string(),
  range: z.string(),
  version: field.exactVersion,
});
export const gitPin = z.strictObject({
  git: field.gitAddress,
  ref: z.string(),
  via,
  commit: z.string().regex(FULL_COMMIT, 'is not a whole commit hash. Run fermata lock --update.'),
});
export const urlPin = z.strictObject({ url: field.downloadAddress, via, digest: field.digest });

export type GitPin = z.output<typeof gitPin>;
export type UrlPin = z.output<typeof urlPin>;
export type Pin = z.output<typeof chartPin> | GitPin | UrlPin;

/** What could change with no commit, and so needs a pin. */
export type Floating =
  Omit<z.output<typeof chartPin>, 'version'> | Omit<GitPin, 'commit'> | Omit<UrlPin, 'digest'>;

export interface Pins {
  /** The version, commit or digest. It throws if there is none. `user` is the release or config entry that asks. */
  valueOf(floating: Floating, place: Place, user?: string): Promise<string>;
  /** Those that the kustomizations of a repository need. */
  via(git: string): readonly (GitPin | UrlPin)[];
}

export function keyOfPin(one: Floating): string {
  if ('chart' in one) return `chart ${one.chart} ${one.repo} ${one.range}`;
  return `${'git' in one ? `git ${one.git} ${one.ref}` : `url ${one.url}`} ${one.via ?? ''}`;
}

export function valueOfPin(pin: Pin): string {
  return 'chart' in pin ? pin.version : 'git' in pin ? pin.commit : pin.digest;
}

export function pinnedTo(one: Floating, value: string): Pin {
  if ('chart' in one) return { chart: one.chart, repo: one.repo, range: one.range, version: value };
  return 'git' in one
    ? { git: one.git, ref: one.ref, via: one.via, commit: value }
    : { url: one.url, via: one.via, digest: value };
}

export function describeFloating(one: Floating): string {
  if ('chart' in one) return `${one.chart} ${one.range} from ${one.repo}`;
  return 'git' in one ? `${one.ref} of ${one.git}` : one.url;
}

/** A whole commit hash is its own pin. */
export async function commitOf(
  wanted: Omit<GitPin, 'commit'>,
  pins: Pins,
  place: Place,
  user?: string,
): Promise<GitPin> {
  const commit = FULL_COMMIT.test(wanted.ref) ? wanted.ref : await pins.valueOf(wanted, place, user);
  return { ...wanted, commit };
}

/** In place of a pin, while a fleet is read only to learn what it needs or what else is wrong. */
export const UNKNOWN = '0';
export const UNREAD_PINS: Pins = { valueOf: () => Promise.resolve(UNKNOWN), via: () => [] };

export function lockedPins(all: readonly Pin[]): Pins {
  const values = new Map(all.map((pin) => [keyOfPin(pin), valueOfPin(pin)]));
  return {
    valueOf: async (floating, place) =>
      Promise.resolve(
        values.get(keyOfPin(floating)) ??
          refuse(
            place,
            `${describeFloating(floating)} is not pinned in ${LOCK_FILE}`,
            'Run fermata lock, and commit the file.',
          ),
      ),
    via: (git) =>
      sortedBy(
        all.flatMap((pin) => (!('chart' in pin) && pin.via === git ? [pin] : [])),
        keyOfPin,
      ),
  };
}

const MEND = 'Keep one side of each conflict, and run fermata lock.';

export function readLockFile(bytes: Uint8Array): Pin[] {
  const text = decodeText(bytes, LOCK_FILE);
  const conflict = text.split('\n').findIndex((line) => line.startsWith('<<<<<<<'));
  if (conflict >= 0) refuse({ file: LOCK_FILE, line: conflict + 1 }, 'has a merge conflict', MEND);
  const [node] = parseYaml(text, LOCK_FILE, { uniqueKeys: true });
  if (!node) return [];
  const whole = { file: LOCK_FILE, node, path: [] };
  if (Number(textOf(node, 'version')) > VERSION) {
    const message = `is from a later release, and this Fermata knows formats up to ${VERSION}`;
    refuse(placeOf(whole, 'version'), message, 'Upgrade Fermata.');
  }
  decode(z.strictObject({ version: z.int(), pins: z.array(z.unknown()).default([]) }), whole);

  const read = itemsOf(node, 'pins').map((item, index) => {
    const source = { file: LOCK_FILE, node: item, path: ['pins', index] };
    const schema = textOf(item, 'chart') ? chartPin : textOf(item, 'git') ? gitPin : urlPin;
    const pin: Pin = decode(schema, source);
    if ('chart' in pin && !isInRange(pin.version, pin.range))
      refuse(
        placeOf(source, 'version'),
        `is not in the range ${pin.range}`,
        'Remove this pin, and run fermata lock.',
      );
    return { pin, place: placeOf(source) };
  });
  return [...groupBy(read, ({ pin }) => keyOfPin(pin)).values()].map(([{ pin }, ...others]) => {
    const rival = others.find((other) => digestOf(other.pin) !== digestOf(pin));
    if (rival) refuse(rival.place, `pins ${describeFloating(pin)} a second time`, 'Keep one of them.');
    return pin;
  });
}

/** Sorted, with each value between lines that never change, so that git merges two branches that move different pins. */
export function writeLockFile(pins: readonly Pin[]): string {
  const entries = sortedBy(pins, keyOfPin).map((pin) => emitYaml([pinnedTo(pin, valueOfPin(pin))]));
  const heading = '# Written by fermata lock. To move a pin, run fermata lock --update NAME.';
  return `${heading}\nversion: ${VERSION}\npins:\n${entries.join('\n')}`;
}
