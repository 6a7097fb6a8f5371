import type { JSX } from 'preact';
import { useState } from 'preact/hooks';

import type { FleetView, Tone } from '../view.ts';
import { hrefOf, type Address } from './address.ts';
import type { Match } from './filter.ts';
import { Badge } from './parts.tsx';

/** One trouble, on all the clusters that have it. The reason and the command are those of the first. */
interface Concern {
  readonly tone: Tone;
  readonly state: string;
  readonly title: string;
  readonly item?: string;
  readonly reason?: string | undefined;
  readonly next?: string | undefined;
  readonly clusters: string[];
}

const CONCERNS_SHOWN = 6;
const CLUSTERS_SHOWN = 4;

function concernsOf(
  { stages }: FleetView,
  matches: readonly Match[],
  { q, state, stage }: Address,
): Concern[] {
  const concerns = new Map<string, Concern>();
  const add = (cluster: string, concern: Omit<Concern, 'clusters'>): void => {
    const key = `${concern.state} ${concern.title}`;
    const known = concerns.get(key) ?? { ...concern, clusters: [] };
    concerns.set(key, known);
    known.clusters.push(cluster);
  };
  for (const { cluster, items, showsTrouble } of matches) {
    if (cluster.trouble && showsTrouble) add(cluster.name, { ...cluster.trouble, tone: 'bad', title: '' });
    for (const { needsPerson, id, tone, state, reason, next } of items)
      if (needsPerson) add(cluster.name, { tone, state, reason, next, title: id, item: id });
  }
  const ofStages = stages
    .filter(({ name, needsPerson }) => needsPerson && !q && !state && (!stage || stage === name))
    .map(({ name, tone, state, detail }): Concern => ({
      tone,
      state,
      title: `stage ${name}`,
      reason: detail,
      clusters: [],
    }));
  return [...concerns.values(), ...ofStages].sort(
    (a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad') || b.clusters.length - a.clusters.length,
  );
}

export function Attention({
  view,
  matches,
  address,
}: {
  view: FleetView;
  matches: readonly Match[];
  address: Address;
}): JSX.Element | null {
  const [limit, setLimit] = useState(CONCERNS_SHOWN);
  const concerns = concernsOf(view, matches, address);
  if (concerns.length === 0) return null;
  return (
    <section aria-labelledby="attention">
      <h2 id="attention">Needs a person</h2>
      <ul class="concerns">
        {concerns.slice(0, limit).map(({ tone, state, title, item, reason, next, clusters }) => (
          <li key={`${state} ${title}`}>
            <Badge tone={tone}>{state}</Badge>
            <div>
              {title && <b>{title}</b>}
              {title && clusters.length > 0 && ' on '}
              {clusters.slice(0, CLUSTERS_SHOWN).map((cluster, index) => (
                <span key={cluster}>
                  {index > 0 && ', '}
                  <a href={hrefOf({ ...address, cluster, item })}>{cluster}</a>
                </span>
              ))}
              {clusters.length > CLUSTERS_SHOWN && (
                <>
                  {' and '}
                  <a href={hrefOf({ stage: address.stage, q: item, state })}>
                    {clusters.length - CLUSTERS_SHOWN} more
                  </a>
                </>
              )}
            </div>
            <div>
              <p class="reason dim">
                {clusters.length > 1 && reason ? `${clusters[0] ?? ''}: ${reason}` : reason}
              </p>
              {next && <code>{next}</code>}
            </div>
          </li>
        ))}
      </ul>
      {concerns.length > limit && (
        <button onClick={() => setLimit(limit + 50)}>Show more ({concerns.length - limit})</button>
      )}
    </section>
  );
}
