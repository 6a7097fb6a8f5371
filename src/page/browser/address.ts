import { useLayoutEffect, useState } from 'preact/hooks';

// All that the page shows is decided by the fragment of its address, so any view can be linked to, in a file too.

const KEYS = ['q', 'state', 'stage', 'page', 'cluster', 'item'] as const;

/** `q`, `state` and `stage` filter. `cluster` and `item` name what is open. */
export type Address = Readonly<Partial<Record<(typeof KEYS)[number], string | undefined>>>;

export function hrefOf(address: Address): string {
  const pairs = KEYS.flatMap((key) => (address[key] ? [[key, address[key]]] : []));
  return `#${new URLSearchParams(pairs).toString().replaceAll('%2F', '/')}`;
}

function current(): Address {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** Links change it by themselves. The setter is for what should not add a step to the browser's history. */
export function useAddress(): [Address, (address: Address) => void] {
  const [address, setAddress] = useState(current);
  // At once: a plain effect waits for the paint, and would miss what comes before it.
  useLayoutEffect(() => {
    const follow = (): void => setAddress(current());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const replace = (next: Address): void => {
    setAddress(next);
    history.replaceState(null, '', hrefOf(next));
  };
  return [address, replace];
}
