import type SemVer from 'semver/classes/semver.js';
import parse from 'semver/functions/parse.js';

// Version ranges as Helm reads them. npm's differ in commas, `!=` and which pre-releases they admit, so `semver` only
// parses and compares versions here.

interface Term {
  readonly operator: string;
  /** With zero for each part that is left out or is a wildcard. */
  readonly floor: SemVer;
  /** How many of major, minor and patch are given. */
  readonly given: number;
}

const PART = '(?:\\d+|[xX*])';
const VERSION = `v?${PART}(?:\\.${PART}){0,2}(?:-[0-9A-Za-z.-]+)?(?:\\+[0-9A-Za-z.-]+)?`;
const TERM = new RegExp(`^(=|!=|[<>]=?|=[<>]|~>?|\\^|)(${VERSION})$`);
const FROM_TO = new RegExp(`(${VERSION})\\s+-\\s+(${VERSION})`, 'g');
/** Helm's own bound. */
const LONGEST = 512;

/** `v1.10` is `1.10.0`. */
export function canonicalVersion(version: string): string {
  return version.replace(
    /^v?(\d+)(\.\d+)?(\.\d+)?/,
    (_all, major: string, minor: string | undefined, patch: string | undefined) =>
      `${major}${minor ?? '.0'}${patch ?? '.0'}`,
  );
}

export function parseVersion(text: string): SemVer | undefined {
  return parse(canonicalVersion(text), { loose: true }) ?? undefined;
}

/** The alternatives of a range, each with the terms that must all hold. */
export function parseRange(text: string): Term[][] | undefined {
  if (text.length > LONGEST) return undefined;
  const alternatives = text
    .replace(FROM_TO, '>=$1 <=$2')
    .split('||')
    .map((terms) =>
      terms
        .trim()
        .replace(/([=<>~^])\s+(?=[\w*])/g, '$1')
        .split(/\s*,\s*|\s+/)
        .map(parseTerm),
    );
  return alternatives.every((terms): terms is Term[] => !terms.includes(undefined))
    ? alternatives
    : undefined;
}

function parseTerm(text: string): Term | undefined {
  const [, operator = '', version] = TERM.exec(text) ?? [];
  const [, numbers = '', rest = ''] = /^v?([^-+]+)(.*)$/.exec(version ?? '') ?? [];
  const parts = numbers.split('.');
  const given = [...parts, 'x'].findIndex((part) => !/^\d+$/.test(part));
  const floor = parseVersion((parts.slice(0, given).join('.') || '0') + rest);
  const isMeaningless = given === 0 && !['', '=', '>='].includes(operator);
  return version === undefined || !floor || isMeaningless ? undefined : { operator, floor, given };
}

export function isInRange(text: string, range: string): boolean {
  const version = parseVersion(text);
  return (parseRange(range) ?? []).some(
    (terms) =>
      version !== undefined &&
      (version.prerelease.length === 0 || terms.some(({ floor }) => floor.prerelease.length > 0)) &&
      terms.every((term) => meets(version, term)),
  );
}

export function newestInRange(range: string, offered: readonly string[]): string | undefined {
  return offered
    .filter((text) => isInRange(text, range))
    .reduce<string | undefined>(
      (best, text) =>
        best === undefined || parseVersion(text)?.compare(canonicalVersion(best)) === 1 ? text : best,
      undefined,
    );
}

function meets(version: SemVer, { operator, floor, given }: Term): boolean {
  const order = version.compare(floor);
  const partsOf = ({ major, minor, patch }: SemVer): number[] => [major, minor, patch];
  const shares = (parts: number): boolean =>
    partsOf(floor).every((part, index) => index >= parts || part === partsOf(version)[index]);
  const isNamed = given === 3 ? order === 0 : shares(given);
  const firstNonZero = [...partsOf(floor), 1].findIndex((part) => part > 0);
  switch (operator) {
    case '!=':
      return !isNamed || (given === 2 && version.comparePre(floor) !== 0);
    case '>':
      return order > 0 && !isNamed;
    case '<':
      return order < 0;
    case '>=':
    case '=>':
      return order >= 0;
    case '<=':
    case '=<':
      return order < 0 || isNamed;
    case '~':
    case '~>':
      return order >= 0 && (shares(Math.min(given, 2)) || (given === 3 && firstNonZero === 3));
    case '^':
      return order >= 0 && shares(Math.min(given, firstNonZero + 1));
    default:
      return order >= 0 && isNamed;
  }
}
