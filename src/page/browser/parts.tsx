import type { JSX } from 'preact';

import type { FleetView, Tone } from '../view.ts';

/** A state is always a word, and never only a colour. */
export function Badge({ tone, children }: { tone: Tone; children: string }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Commit({ commit, view }: { commit: string; view: FleetView }): JSX.Element {
  return (
    <span class="commit">
      <samp>{commit}</samp> {view.subjects[commit]}
    </span>
  );
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}
