import type { JSX } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';

import type { Start } from '../view.ts';
import { useAddress } from './address.ts';
import { Attention } from './attention.tsx';
import { Detail } from './detail.tsx';
import { matchesOf } from './filter.ts';
import { Filters } from './filters.tsx';
import { useLive, type Live } from './live.ts';
import { Matrix } from './matrix.tsx';
import { Commit } from './parts.tsx';
import { Stages } from './stages.tsx';

export function FleetPage({ start }: { start: Start }): JSX.Element {
  const live = useLive(start);
  const { view } = live;
  const [address, replace] = useAddress();
  const { q, state, stage } = address;
  const matches = useMemo(() => matchesOf(view, { q, state, stage }), [view, q, state, stage]);
  useEffect(() => void (document.title = [view.fleet, 'Fermata'].filter(Boolean).join(' · ')), [view.fleet]);

  // Most answers of the hub only say that nothing has changed.
  const content = useMemo(
    () => (
      <main>
        {view.warnings.map((warning) => (
          <p class="banner warn">{warning}</p>
        ))}
        {view.clusters.length === 0 ? (
          view.fleet && (
            <p class="empty">
              The fleet has no clusters yet. Add a <code>Cluster</code> under <code>clusters/</code>, and
              push.
            </p>
          )
        ) : (
          <>
            <Filters view={view} address={address} replace={replace} shown={matches.length} />
            <Attention view={view} matches={matches} address={address} />
            <Stages view={view} address={address} />
            <Matrix matches={matches} address={address} />
          </>
        )}
      </main>
    ),
    [view, matches, address],
  );
  return (
    <>
      <header>
        <h1>{view.fleet || 'Fermata'}</h1>
        <p class="summary">{view.summary}.</p>
        <p class="dim freshness">
          {view.head && <Commit commit={view.head} view={view} />}
          <span>{start.isLive && !live.trouble ? 'Live' : `As of ${timeOf(live.at)}`}</span>
        </p>
        {start.isLive && (
          <form method="post" action="sign-out">
            <button>Sign out</button>
          </form>
        )}
      </header>
      <Trouble {...live} />
      {content}
      <Detail live={live} address={address} replace={replace} isLive={start.isLive}>
        <Trouble {...live} />
      </Detail>
    </>
  );
}

function Trouble({ trouble, at }: Live): JSX.Element | null {
  if (!trouble) return null;
  return (
    <p role="alert" class="banner bad outdated">
      {trouble === 'signed-out' ? 'You are signed out' : 'The hub does not answer'}, so this shows the fleet
      as of {timeOf(at)}.{' '}
      {trouble === 'signed-out' ? (
        <button onClick={() => location.reload()}>Sign in</button>
      ) : (
        'It keeps trying.'
      )}
    </p>
  );
}

function timeOf(iso: string): string {
  return iso.replace(/T([\d:]+).*/, ' $1 UTC');
}
