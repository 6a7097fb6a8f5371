export interface Expiring<T> {
  readonly value: T;
  /** In the terms of `Date.now()`. */
  readonly expires: number;
}

/** Gives a current credential. One that was in hand at `refusedAt`, by `performance.now()`, is not given again. */
export type Renewable<T> = (refusedAt?: number) => Promise<T>;

/** Keeps what `obtain` gives until it expires or is refused. Callers share one renewal, and a failure is not kept. */
export function renewable<T>(obtain: () => Promise<Expiring<T>>): Renewable<T> {
  let held: { readonly since: number; readonly value: Promise<T>; expires: number } | undefined;
  return (refusedAt = 0) => {
    if (held && held.since >= refusedAt && held.expires > Date.now()) return held.value;
    const since = performance.now();
    const obtaining = obtain();
    const next = { since, value: obtaining.then(({ value }) => value), expires: Infinity };
    obtaining.then(
      ({ expires }) => (next.expires = expires),
      () => (next.expires = 0),
    );
    return (held = next).value;
  };
}
