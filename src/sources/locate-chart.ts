import { FermataError } from '../errors.ts';
import type { ContentSource, DesiredRelease, LocalChart, RemoteChart } from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import { whyFluxCannotBuild } from '../fleet/resolve/flux-limits.ts';
import type { SourceRequest, SourceStore } from './source-store.ts';

/** A release's chart, in the terms of the chart store. */
export interface LocatedChart {
  /** A chart in git has its own name here, and the digest of its files. */
  readonly release: DesiredRelease;
  readonly chart: LocalChart | RemoteChart;
  readonly content: Pick<ContentSource, 'chart'>;
  /** Whether it is in git, and reached through a symlink or holds one. */
  readonly linked?: boolean;
}

/** Fetches a chart that is in another repository. From then on it is treated as a local one. */
export async function locateChart(
  release: DesiredRelease,
  content: Pick<ContentSource, 'chart'>,
  sources: SourceStore,
  request: SourceRequest,
): Promise<LocatedChart> {
  const { chart } = release;
  if (chart.type !== 'git') return { release, chart, content };
  const found = await sources.chart(chart, request);
  const { name, digest } = found.ref;
  return {
    release: { ...release, chart: { ...chart, name, digest } },
    chart: found.ref,
    content: { chart: () => found.load() },
    linked: found.linked,
  };
}

/** What `validate` says of a local chart can be said of one in git only once it is fetched. */
export function refuseGitChartForFlux(
  { chart, linked = false }: LocatedChart,
  registries: readonly Registry[],
): void {
  const [flaw] = chart.type === 'local' ? whyFluxCannotBuild({ ref: chart, linked }, registries) : [];
  if (flaw) throw new FermataError('chart', `its chart ${flaw.message}`, { hint: flaw.fix });
}
