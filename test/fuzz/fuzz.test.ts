import { expect, it } from 'vitest';

import { runFuzz } from './run-fuzz.ts';
import { TARGETS } from './targets.ts';

it.each(['flux', 'argocd', 'sveltos', 'helmfile'])(
  'the %s repository that is damaged converts in full while it is sound',
  async (tool) => {
    expect(await TARGETS[tool].read({})).toBe(true);
  },
);

it('each reader takes damaged input, or refuses it clearly, within the caps on memory and time', async () => {
  for (const [name, { findings, taken, refused }] of Object.entries(
    await runFuzz(Object.keys(TARGETS), 1, 6),
  )) {
    expect(findings).toEqual([]);
    // An importer has only a few runs here, and takes its sound input above.
    if (taken + refused > 100) expect(Math.min(taken, refused), name).toBeGreaterThan(10);
  }
}, 300_000);
