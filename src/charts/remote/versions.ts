import compare from 'semver/functions/compare.js';

import type { FermataError } from '../../errors.ts';
import type { RemoteChart } from '../../fleet/desired-set.ts';
import { canonicalVersion, newestInRange, parseVersion } from '../../fleet/version-range.ts';
import { chartError } from '../chart-error.ts';

/** On each side of a missing version. */
const NEIGHBOURS = 3;

/** The same spelling, else the same version, else any build of it if no build was named. Never a range. */
export function matchVersion(wanted: string, offered: readonly string[]): string | undefined {
  const target = canonicalVersion(wanted);
  return (
    offered.find((version) => version === wanted) ??
    offered.find((version) => canonicalVersion(version) === target) ??
    offered.find((version) => canonicalVersion(version).startsWith(`${target}+`))
  );
}

export function missingVersion(chart: RemoteChart, offered: readonly string[]): FermataError {
  const nearest = nearestVersions(chart.version, offered);
  return chartError(
    `${chart.repo} has no version ${chart.version} of ${chart.name}`,
    nearest.length > 0 ? `The nearest are ${nearest.join(', ')}.` : "Check the chart's name, or publish it.",
  );
}

export function nothingInRange(
  { repo, name, version }: RemoteChart,
  offered: readonly string[],
): FermataError {
  const newest = newestInRange('*', offered) ?? newestInRange('>=0.0.0-0', offered);
  return chartError(
    `${repo} has no version of ${name} in the range ${version}`,
    newest
      ? `The newest is ${newest}. A pre-release counts only if the range has one.`
      : "Check the chart's name, and that the login may list its versions.",
  );
}

function nearestVersions(wanted: string, offered: readonly string[]): string[] {
  const sorted = [...new Set([wanted, ...offered])]
    .flatMap((text) => {
      const version = parseVersion(text);
      return version ? [{ text, version }] : [];
    })
    .sort((left, right) => compare(left.version, right.version))
    .map(({ text }) => text);
  const at = sorted.indexOf(wanted);
  return sorted.slice(Math.max(0, at - NEIGHBOURS), at + NEIGHBOURS + 1).filter((text) => text !== wanted);
}
