import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';

import type { EntryView, FleetView } from '../view.ts';
import { hrefOf, type Address } from './address.ts';
import { ask } from './live.ts';
import { Badge } from './parts.tsx';

interface Props {
  readonly view: FleetView;
  readonly cluster: string;
  readonly id: string | undefined;
  readonly isLive: boolean;
  readonly address: Address;
}

const ENTRIES_SHOWN = 50;

/** It is read again whenever the fleet changes. A page that is a file has none, and gives only the command. */
export function History({ view, cluster, id, isLive, address }: Props): JSX.Element {
  const [entries, setEntries] = useState<readonly EntryView[] | string>('Loading…');
  useEffect(() => {
    let isCurrent = isLive;
    const read = async (): Promise<readonly EntryView[]> => {
      const response = await ask(`page/history/${cluster}`);
      if (!response.ok) throw new Error(response.statusText);
      return (await response.json()) as EntryView[];
    };
    if (isLive)
      read().then(
        (fresh) => isCurrent && setEntries(fresh),
        () =>
          isCurrent &&
          setEntries((before) => (typeof before === 'string' ? 'The hub did not give the history.' : before)),
      );
    return () => void (isCurrent = false);
  }, [view, cluster, isLive]);

  const own = typeof entries === 'string' ? [] : entries.filter((entry) => !id || entry.id === id);
  // The command is there to be pasted, so it has only what the fleet itself names.
  const isKnown = view.items.some((item) => item.isRelease && item.id === id);
  return (
    <section aria-labelledby="history">
      <h3 id="history">History</h3>
      {isLive && own.length === 0 && (
        <p class="dim">{typeof entries === 'string' ? entries : 'Nothing is recorded.'}</p>
      )}
      <ol class="history">
        {own.slice(0, ENTRIES_SHOWN).map((entry) => (
          <li>
            <p>
              <Badge tone={entry.tone}>{entry.result}</Badge>{' '}
              {!id && <a href={hrefOf({ ...address, item: entry.id })}>{entry.id}</a>} {entry.what}{' '}
              <time class="dim">{entry.when}</time>
            </p>
            <p class="commit">{entry.commit}</p>
            <p class="reason dim">{entry.details.join('\n')}</p>
          </li>
        ))}
      </ol>
      <code>{`fermata history ${id && isKnown ? `${id} ` : ''}--cluster ${cluster}`}</code>
    </section>
  );
}
