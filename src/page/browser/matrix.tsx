import type { JSX } from 'preact';
import { useState } from 'preact/hooks';

import type { ItemView } from '../view.ts';
import { hrefOf, type Address } from './address.ts';
import type { Match } from './filter.ts';

/** A browser takes seconds to lay out 50,000 cells. */
const PAGE_SIZE = 50;

const MOVES: Readonly<Record<string, readonly [rows: number, columns: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** The table is one stop of the Tab key, and the arrows go from link to link within it. */
function moveFocus(event: KeyboardEvent): void {
  const [move, from] = [
    MOVES[event.key],
    (event.target as HTMLElement).closest<HTMLTableCellElement>('td, th'),
  ];
  if (!move || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { rowIndex } = from.parentElement as HTMLTableRowElement;
  for (let step = 1; ; step++) {
    const cell =
      from.closest('table')?.rows[rowIndex + move[0] * step]?.cells[from.cellIndex + move[1] * step];
    const link = cell?.querySelector('a');
    if (!cell || link) return link?.focus();
  }
}

/** Releases by cluster. Config has a column only where it is not ready. */
export function Matrix({ matches, address }: { matches: readonly Match[]; address: Address }): JSX.Element {
  const [visited, setVisited] = useState({ cluster: '', item: '' });
  const pages = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  const page = Math.min(Math.max(Number.parseInt(address.page ?? '') || 1, 1), pages);
  const first = (page - 1) * PAGE_SIZE;
  const rows = matches.slice(first, first + PAGE_SIZE).map(({ cluster, items }) => ({
    cluster,
    byId: new Map(
      items.flatMap((item) => (item.isRelease || item.state !== 'ready' ? [[item.id, item]] : [])),
    ),
  }));
  const columns = [...new Set(rows.flatMap(({ byId }) => [...byId.keys()]))].sort();
  const isShown = rows.some(
    ({ cluster, byId }) => cluster.name === visited.cluster && (!visited.item || byId.has(visited.item)),
  );
  const stop = isShown ? visited : { cluster: rows[0]?.cluster.name, item: '' };
  const link = (cluster: string, item = ''): JSX.IntrinsicElements['a'] => ({
    href: hrefOf({ ...address, cluster, item }),
    tabIndex: cluster === stop.cluster && item === stop.item ? 0 : -1,
    onFocus: () => setVisited({ cluster, item }),
  });

  if (rows.length === 0) return <p class="empty">Nothing matches.</p>;
  return (
    <section aria-labelledby="releases">
      <h2 id="releases">Releases</h2>
      <div class="matrix">
        <table role="grid" aria-labelledby="releases" aria-readonly onKeyDown={moveFocus}>
          <thead>
            <tr>
              <th scope="col">Cluster</th>
              {columns.map((id) => (
                <th key={id} scope="col">
                  <small>{id.replace(/[^/]*$/, '')}</small>
                  {id.replace(/.*\//, '')}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ cluster: { name, stage, commit, trouble, note }, byId }) => (
              <tr key={name} class={trouble && 'unknown'}>
                <th scope="row">
                  <a {...link(name)}>
                    {name}{' '}
                    <small>
                      {[stage, trouble?.state ?? commit, byId.size === 0 && note].filter(Boolean).join(', ')}
                    </small>
                  </a>
                </th>
                {columns.map((id) => (
                  <Cell key={id} item={byId.get(id)} link={link(name, id)} />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <footer class="dim">
        {pages > 1 && (
          <nav aria-label="Pages">
            Clusters {first + 1} to {first + rows.length}
            {page > 1 && <a href={hrefOf({ ...address, page: String(page - 1) })}>Previous</a>}
            {page < pages && <a href={hrefOf({ ...address, page: String(page + 1) })}>Next</a>}
          </nav>
        )}
        <span>
          A version in <b>bold</b> differs from the one that most clusters run. Arrow keys move through the
          table, and / goes to the search.
        </span>
      </footer>
    </section>
  );
}

function Cell({ item, link }: { item: ItemView | undefined; link: JSX.IntrinsicElements['a'] }): JSX.Element {
  if (!item) return <td />;
  const version = item.chart?.split(' ').at(-1) ?? '–';
  return (
    <td class={item.tone}>
      <a {...link} data-id={item.id}>
        {item.isUnusual ? <b>{version}</b> : version}
        {item.state !== 'ready' && <small> {item.state}</small>}
      </a>
    </td>
  );
}
