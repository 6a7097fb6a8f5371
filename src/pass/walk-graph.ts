import { allFinished } from '../async.ts';
import { remember } from '../collections.ts';
import type { GraphNode } from '../decide/graph.ts';

/** Why a node holds those that need it. It passes down the graph unchanged, so each names the root cause. */
export interface Obstacle {
  readonly reason: string;
  /** Nothing is wrong: the pass only left it for the next one. */
  readonly deferred: boolean;
}

export type Visit = (node: GraphNode, obstacle: Obstacle | undefined) => Promise<Obstacle | undefined>;

/** Visits every node once, as soon as those before it have ended. Nothing is still running when it returns. */
export async function walkGraph(graph: readonly GraphNode[], visit: Visit): Promise<void> {
  const nodes = new Map(graph.map((node) => [node.key, node]));
  const started = new Map<string, Promise<Obstacle | undefined>>();

  const run = (key: string): Promise<Obstacle | undefined> =>
    remember(started, key, async () => {
      const node = nodes.get(key);
      if (!node) throw new Error(`the graph has no node ${key}`);
      const [needed = [], earlier = []] = await allFinished(
        [node.needs, node.after].map((keys) => allFinished(keys.map(run))),
      );
      const obstacle =
        needed.find((found) => found?.deferred === false) ??
        [...needed, ...earlier].find((found) => found?.deferred);
      return visit(node, obstacle);
    });
  await allFinished(graph.map((node) => run(node.key)));
}
