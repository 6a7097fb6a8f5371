import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

import type { FleetView } from '../view.ts';
import type { Address } from './address.ts';
import { NOT_READY, statesIn } from './filter.ts';
import { count } from './parts.tsx';

interface Props {
  readonly view: FleetView;
  readonly address: Address;
  readonly replace: (address: Address) => void;
  readonly shown: number;
}

export function Filters({ view, address, replace, shown }: Props): JSX.Element {
  const search = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.target === search.current) return;
      event.preventDefault();
      search.current?.focus();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);

  const change = (key: keyof Address, value: string): void =>
    replace({ ...address, [key]: value, page: undefined });
  // A choice stays on offer when the last of its kind has gone.
  const choice = (key: 'state' | 'stage', label: string, values: readonly string[]): JSX.Element => (
    <select
      aria-label={label}
      value={address[key] ?? ''}
      onChange={({ currentTarget }) => change(key, currentTarget.value)}
    >
      {[...new Set(['', ...values, address[key] ?? ''])].map((value) => (
        <option key={value} value={value}>
          {value === NOT_READY ? 'not ready' : value || `Any ${key}`}
        </option>
      ))}
    </select>
  );
  return (
    <div class="filters" role="search">
      <input
        ref={search}
        type="search"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Search clusters, labels, releases, versions, profiles"
        value={address.q ?? ''}
        onInput={({ currentTarget }) => change('q', currentTarget.value)}
      />
      {choice('state', 'State', [NOT_READY, ...statesIn(view), 'ready'])}
      {(view.stages.length > 0 || address.stage) &&
        choice(
          'stage',
          'Stage',
          view.stages.map(({ name }) => name),
        )}
      <output class="dim">
        {shown.toLocaleString('en')} of {count(view.clusters.length, 'cluster')}
      </output>
      {[address.q, address.state, address.stage].some(Boolean) && <a href="#">Show all</a>}
    </div>
  );
}
