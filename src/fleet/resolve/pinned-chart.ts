import { posix } from 'node:path';

import { lastNameOf } from '../addresses.ts';
import type { GitChart, RemoteChart } from '../desired-set.ts';
import type { ReleaseSpec } from '../entries.ts';
import { EXACT_VERSION } from '../fields.ts';
import { commitOf, type Pins } from '../lock-file.ts';
import type { Place } from '../problem.ts';
import { shortPin } from '../recipe.ts';
import { cleanPath } from '../repo-files.ts';

/** A chart from elsewhere, with its range or ref replaced by what the lock file pins. Nothing for a local one. */
export async function pinnedChart(
  { git, ref = 'HEAD', path = '.', repo, name = '', version: range = '', digest }: ReleaseSpec['chart'],
  pins: Pins,
  place: Place,
  release?: string,
): Promise<RemoteChart | GitChart | undefined> {
  if (git !== undefined) {
    const [pin, folder] = [await commitOf({ git, ref }, pins, place, release), cleanPath(path, place)];
    const last = folder === '.' ? lastNameOf(git) : posix.basename(folder);
    return { type: 'git', pin, path: folder, name: last, version: shortPin(pin) };
  }
  if (repo === undefined) return undefined;
  const chart = { type: 'remote', repo: repo.replace(/\/+$/, ''), name } as const;
  const version = EXACT_VERSION.test(range)
    ? range
    : await pins.valueOf({ chart: name, repo: chart.repo, range }, place, release);
  return { ...chart, version, ...(digest && { digest }) };
}
