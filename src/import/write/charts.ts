import { posix } from 'node:path';

import type { Copies, Model } from '../model.ts';

/** Moves the old repository's charts under `charts/`. They keep their places beside each other, for `file://`. */
export function placeCharts({ clusters, units }: Model): { model: Model; files: Copies } {
  const releases = units.flatMap((unit) => unit.releases);
  const charts = releases.flatMap(({ chart }) => (chart.type === 'local' ? [chart] : []));
  const all = new Map(charts.flatMap((chart) => [...chart.files]));
  const roots = [
    ...charts.map(({ path }) => path),
    ...[...all.keys()]
      .filter((path) => posix.basename(path) === 'Chart.yaml')
      .map((path) => posix.dirname(path)),
  ];
  let top = posix.dirname(roots[0] ?? '.');
  while (top !== '.' && !roots.every((root) => root.startsWith(`${top}/`))) top = posix.dirname(top);
  const moved = (path: string): string => posix.join('charts', posix.relative(top, path));

  // A values file in a chart's folder is now under `values/`, and a second copy would only mislead.
  const spent = new Set(
    releases
      .flatMap(({ valuesFiles = [] }) => [...valuesFiles])
      .filter((path) => posix.basename(path) !== 'values.yaml'),
  );
  for (const { files } of new Map(charts.map((chart) => [chart.path, chart])).values()) {
    if (![...files.values()].some((bytes) => Buffer.from(bytes).includes('.Files')))
      for (const path of files.keys()) if (spent.has(path)) all.delete(path);
  }
  const placed = units.map((unit) => ({
    ...unit,
    releases: unit.releases.map((one) =>
      one.chart.type === 'local' ? { ...one, chart: { ...one.chart, path: moved(one.chart.path) } } : one,
    ),
  }));
  return {
    model: { clusters, units: placed },
    files: new Map([...all].map(([path, bytes]) => [moved(path), bytes])),
  };
}
