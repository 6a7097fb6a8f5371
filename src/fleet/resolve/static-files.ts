import { placeOf, type Source } from '../decode.ts';
import { allOrProblems } from '../problem.ts';
import { isTemplated } from '../substitution.ts';
import { childOf, itemsOf, textOf, valueOf, type YamlNode } from '../yaml/nodes.ts';
import type { Sources } from './sources.ts';

/**
 * Reads every file whose path holds no reference. What is wrong with one of those is wrong for any cluster,
 * so it refuses the commit, even while no cluster selects the profile.
 */
export async function checkStaticFiles(
  releases: readonly Source[],
  config: readonly Source[],
  sources: Sources,
): Promise<void> {
  const steps: Promise<unknown>[] = [];
  for (const source of config) {
    const path = staticPath(source.node);
    if (path)
      steps.push(
        sources
          .kustomization(path, placeOf(source))
          .then(async (found) => found ?? sources.configFiles(path, placeOf(source))),
      );
  }
  for (const source of releases) {
    const chart = childOf(source.node, 'chart');
    const chartPath = chart?.kind === 'map' && staticPath(chart);
    if (chartPath) steps.push(sources.chart(chartPath, placeOf(source, 'chart', 'path')));
    itemsOf(source.node, 'valuesFiles').forEach((node, index) => {
      const path = staticPath(node);
      const optional = childOf(node, 'optional');
      const mayBeAbsent = optional !== undefined && valueOf(optional) !== false;
      if (path) steps.push(sources.valuesFile(path, mayBeAbsent, placeOf(source, 'valuesFiles', index)));
    });
  }
  await allOrProblems(steps);
}

/** In this repository. */
function staticPath(entry: YamlNode): string | undefined {
  if (textOf(entry, 'git') !== undefined) return undefined;
  const node = entry.kind === 'map' ? childOf(entry, 'path') : entry;
  return node?.kind === 'scalar' && node.value !== null && !isTemplated(node) ? node.text : undefined;
}
