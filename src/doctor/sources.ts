import { groupBy } from '../collections.ts';
import type { Desired } from '../fleet/desired-set.ts';
import type { Means } from '../preview/side.ts';
import type { Kustomize } from '../sources/kustomize.ts';
import { locateChart } from '../sources/locate-chart.ts';
import { failedOr, ok, type Check } from './check.ts';

const FIX = 'Check that git clone or curl works with the same address and login.';

/** Builds each built config entry, and fetches each chart that is in git. */
export async function checkSources(desired: Desired, { tools, request }: Means): Promise<Check[]> {
  const { set, content } = desired;
  const check = async (subject: string, done: string, work: Promise<unknown>): Promise<Check> => ({
    type: 'source',
    subject,
    ...(await work.then(() => ok(done), failedOr(FIX))),
  });
  return Promise.all([
    ...set.configs.flatMap((config) =>
      config.built ? check(config.path, 'built', tools.configs.contentOf(desired, config, request)) : [],
    ),
    ...set.releases.flatMap((release) =>
      release.chart.type === 'git'
        ? check(
            `${release.chart.pin.git}//${release.chart.path}`,
            'fetched',
            locateChart(release, content, tools.sources, request),
          )
        : [],
    ),
  ]);
}

/** Each finding once, however many clusters have it. */
export function distinctChecks(checks: readonly Check[]): Check[] {
  return [...groupBy(checks, ({ subject, message }) => `${subject} ${message}`).values()].map(
    ([first]) => first,
  );
}

/** A kustomization shows for itself whether the program runs. A release's merge patch does not. */
export async function checkKustomize(
  clusters: readonly Desired[],
  kustomize: Kustomize,
  signal: AbortSignal,
): Promise<Check[]> {
  if (!clusters.some(({ set }) => set.releases.some(({ patchFields }) => patchFields?.includes('merge'))))
    return [];
  return [
    {
      type: 'program',
      subject: 'kustomize',
      ...(await kustomize.version(signal).then(ok, failedOr('Install Kustomize.'))),
    },
  ];
}
