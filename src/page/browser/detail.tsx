import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

import type { ClusterView, FleetView } from '../view.ts';
import type { Address } from './address.ts';
import { History } from './history.tsx';
import type { Live } from './live.ts';
import { Badge, Commit } from './parts.tsx';

interface Props {
  readonly live: Live;
  readonly isLive: boolean;
  readonly address: Address;
  readonly replace: (address: Address) => void;
  readonly children: ComponentChildren;
}

/** One release on one cluster, or the cluster itself. A dialog keeps the focus, and gives it back when Escape closes it. */
export function Detail({ live: { view }, isLive, address, replace, children }: Props): JSX.Element {
  const { cluster: name, item: id } = address;
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => (name ? dialog.current?.showModal() : dialog.current?.close()), [name]);
  const cluster = view.clusters.find((one) => one.name === name);
  return (
    <dialog
      ref={dialog}
      aria-labelledby="detail"
      onClose={() => name && replace({ ...address, cluster: undefined, item: undefined })}
      onClick={({ target, currentTarget }) => target === currentTarget && currentTarget.close()}
    >
      {name && (
        <article>
          <header>
            <h2 id="detail">{id ? `${id} on ${name}` : name}</h2>
            <button onClick={() => dialog.current?.close()}>Close</button>
          </header>
          {children}
          {cluster ? (
            <Facts view={view} cluster={cluster} id={id} />
          ) : (
            <p>The fleet has no cluster of this name.</p>
          )}
          {cluster && (
            <History
              key={name}
              view={view}
              cluster={cluster.name}
              id={id}
              isLive={isLive}
              address={address}
            />
          )}
        </article>
      )}
    </dialog>
  );
}

function Facts({
  view,
  cluster,
  id,
}: {
  view: FleetView;
  cluster: ClusterView;
  id: string | undefined;
}): JSX.Element {
  const index = cluster.items.findIndex((place) => view.items[place]?.id === id);
  const item = view.items[cluster.items[index] ?? -1];
  const { trouble, note, commit, stage, labels, lastSeen } = cluster;
  const next = item?.next ?? trouble?.next;
  const facts: [string, ComponentChildren][] = [
    ['State', item ? <Badge tone={item.tone}>{item.state}</Badge> : id && 'It is not on this cluster.'],
    ['Reason', item?.state === 'drifted' && item.drift ? undefined : item?.reason],
    ['Drift', item?.drift?.join('\n')],
    [
      'Cluster',
      trouble ? (
        <>
          <Badge tone="bad">{trouble.state}</Badge> {trouble.reason}
        </>
      ) : (
        note
      ),
    ],
    ['Next', next && <code>{next}</code>],
    ['Chart', item?.chart],
    ['Revision', cluster.revisions[index]],
    ['Profile', item?.profile],
    ['Commit', commit && <Commit commit={commit} view={view} />],
    ['Stage', stage],
    ['Labels', !id && labels.join(', ')],
    ['Last seen', lastSeen],
  ];
  return (
    <dl>
      {facts
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd class="reason">{value}</dd>
          </div>
        ))}
    </dl>
  );
}
