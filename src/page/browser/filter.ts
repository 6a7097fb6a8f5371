import type { ClusterView, FleetView, ItemView } from '../view.ts';
import type { Address } from './address.ts';

/** A cluster, with those of its items that the filters let through. */
export interface Match {
  readonly cluster: ClusterView;
  readonly items: readonly ItemView[];
  /** The cluster's own trouble is let through too. */
  readonly showsTrouble: boolean;
}

/** Stands for every state but `ready`. */
export const NOT_READY = 'not-ready';

/** An item matches if it, or its cluster, has each word of the search. */
export function matchesOf(view: FleetView, { q = '', state, stage }: Address): Match[] {
  const terms = q.toLowerCase().split(/\s+/).filter(Boolean);
  const wordsOf = (...words: (string | undefined)[]): string => words.join('\n').toLowerCase();
  const itemWords = view.items.map((item) =>
    terms.length > 0 ? wordsOf(item.id, item.state, item.chart, item.profile) : '',
  );
  const isWanted = (own: string): boolean =>
    !state || own === state || (state === NOT_READY && own !== 'ready');

  return view.clusters.flatMap((cluster) => {
    if (stage && cluster.stage !== stage) return [];
    const own = wordsOf(
      cluster.name,
      cluster.stage,
      cluster.commit,
      cluster.trouble?.state,
      ...cluster.labels,
    );
    const left = terms.filter((term) => !own.includes(term));
    const items = cluster.items.flatMap((place) => {
      const item = view.items[place];
      return item && isWanted(item.state) && left.every((term) => itemWords[place]?.includes(term))
        ? item
        : [];
    });
    const isItself = left.length === 0 && (cluster.trouble ? isWanted(cluster.trouble.state) : !state);
    return items.length > 0 || isItself ? { cluster, items, showsTrouble: isItself } : [];
  });
}

/** Those that the fleet has now, other than `ready`. */
export function statesIn({ items, clusters }: FleetView): string[] {
  const states = new Set([
    ...items.map(({ state }) => state),
    ...clusters.flatMap(({ trouble }) => trouble?.state ?? []),
  ]);
  return [...states].filter((state) => state !== 'ready').sort();
}
