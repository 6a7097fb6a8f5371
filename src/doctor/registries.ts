import pLimit from 'p-limit';

import type { DownloadRequest } from '../charts/chart-store.ts';
import { parseLogin } from '../charts/remote/login.ts';
import { ociAddress } from '../charts/remote/pull-oci.ts';
import { count, groupBy } from '../collections.ts';
import { registryFor } from '../fleet/addresses.ts';
import type { ChartContent, Desired, RemoteChart } from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import type { Toolbox } from '../pass/toolbox.ts';
import { failedOr, ok, skipped, type Check, type Finding } from './check.ts';

const DOWNLOADS_AT_ONCE = 8;
const FIX = 'Check that helm pull works with the same address and login.';

/** What a cluster's releases download, the dependencies of local charts included. */
export async function remoteChartsOf({ set, content }: Desired): Promise<RemoteChart[]> {
  const within = (chart: ChartContent): RemoteChart[] =>
    'archive' in chart ? [] : [...chart.remote, ...chart.local.flatMap(within)];
  const charts = set.releases.map(async ({ chart }) =>
    chart.type === 'remote'
      ? [chart]
      : chart.type === 'local' && chart.repos.length > 0
        ? within(await content.chart(chart))
        : [],
  );
  return (await Promise.all(charts)).flat();
}

/** Downloads each chart, since only that shows that a login may read it. The toolbox must have an empty cache. */
export async function checkRegistries(
  charts: readonly RemoteChart[],
  { charts: store, secrets }: Toolbox,
  request: DownloadRequest,
  sources: readonly string[],
): Promise<Check[]> {
  const { registries } = request;
  const entryOf = (chart: RemoteChart): Registry | undefined =>
    registryFor(chart.repo.startsWith('oci:') ? ociAddress(chart) : chart.repo, registries);
  const downloading = pLimit(DOWNLOADS_AT_ONCE);

  const ofRepo = async (wanted: readonly RemoteChart[]): Promise<Finding[]> => {
    const tried = await downloading.map(wanted, (chart) =>
      store.download(chart, request).then(
        () => [],
        (error: unknown) => [failedOr(FIX)(error)],
      ),
    );
    const failures = [...groupBy(tried.flat(), ({ message }) => message).values()].map(([first]) => first);
    const logins = new Set(wanted.map((chart) => loginOf(entryOf(chart))));
    return failures.length > 0
      ? failures
      : [ok(`${count(wanted.length, 'chart')} downloaded, ${[...logins].join(' or ')}`)];
  };
  const ofUnused = async ({ url, secret }: Registry): Promise<Finding> => {
    if (secret !== undefined) parseLogin(await secrets.read(secret), secret, new URL(url).host);
    return skipped('no chart that was checked comes from it');
  };

  const used = new Set([
    ...charts.map(entryOf),
    ...sources.map((address) => registryFor(address, registries)),
  ]);
  const checks = [
    ...[...groupBy(charts, ({ repo }) => repo)].map(async ([subject, wanted]) =>
      (await ofRepo(wanted)).map((found): Check => ({ type: 'registry', subject, ...found })),
    ),
    ...registries
      .filter((entry) => !used.has(entry))
      .map(async (entry): Promise<Check> => ({
        type: 'registry',
        subject: entry.url,
        ...(await ofUnused(entry).catch(failedOr(FIX))),
      })),
  ];
  return (await Promise.all(checks)).flat();
}

function loginOf(entry: Registry | undefined): string {
  if (entry?.ecr) return 'with the AWS credentials';
  return entry?.secret === undefined ? 'with no login' : `with the secret ${entry.secret}`;
}
