import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Revision } from '../../src/decide/history.ts';
import type { DesiredSet } from '../../src/fleet/desired-set.ts';
import { buildGraph, type GraphNode } from '../../src/decide/graph.ts';
import { takeIn } from '../../src/decide/take-in.ts';
import { emptyLedger, forget, type Ledger } from '../../src/decide/ledger.ts';
import * as samples from '../decide/samples.ts';
import { clusterOne, CONFIG, profiles, yamlOf } from './generated-fleet.ts';
import { memoryTree, repository, resolveAll, resolveTree, SEED, type Files } from './harness.ts';

it('resolves alike, whatever the order of files, documents, releases and config entries', async () => {
  let valid = 0;
  const property = fc.asyncProperty(clusterOne, profiles, fc.gen(), async (cluster, all, draw) => {
    const shuffled = <T>(items: T[]): T[] =>
      draw(fc.shuffledSubarray, items, { minLength: items.length }) as T[];
    const plain = await resolveAll({ ...CONFIG, 'clusters/one.yaml': yamlOf([cluster, ...all]) });

    const reordered = all.map(({ spec, ...rest }) => ({
      ...rest,
      spec: { ...spec, config: shuffled(spec.config), releases: shuffled(spec.releases) },
    }));
    const scattered: Record<string, object[]> = {};
    for (const document of shuffled<object>([cluster, ...reordered])) {
      (scattered[
        draw(fc.constantFrom, 'clusters/z.yml', 'profiles/a.yaml', 'profiles/deep/b.yaml') as string
      ] ??= []).push(document);
    }
    const texts = Object.fromEntries(
      Object.entries(scattered).map(([path, documents]) => [path, yamlOf(documents)]),
    );
    const files = repository({ ...CONFIG, 'clusters/one.yaml': null, ...texts });
    const other = await resolveTree(memoryTree(Object.fromEntries(shuffled(Object.entries(files)))));

    expect(other.desired.one?.set).toEqual(plain.desired.one?.set);
    expect(Object.keys(other.refused)).toEqual(Object.keys(plain.refused));
    if (plain.desired.one) valid++;
  });
  await fc.assert(property, { seed: SEED, numRuns: 150 });
  expect(valid).toBeGreaterThan(50);
});

const DEPLOYED: Revision = { number: 1, status: 'deployed', modified: 0, fleet: 'acme', stamped: true };

/** The nodes that could never start. */
function stuck(graph: readonly GraphNode[]): string[] {
  const done = new Set<string>();
  for (let before = -1; before < done.size;) {
    before = done.size;
    for (const { key, needs, after } of graph)
      if ([...needs, ...after].every((other) => done.has(other))) done.add(key);
  }
  return graph.map((node) => node.key).filter((key) => !done.has(key));
}

/** What a pass leaves in the ledger when all of it succeeds. */
function converge(ledger: Ledger, set: DesiredSet) {
  for (const { id, needs } of [...set.releases, ...set.configs]) {
    Object.assign(ledger.releases[id] ?? ledger.configs[id], { needs });
  }
  samples.converge(ledger);
  for (const entries of [ledger.releases, ledger.configs]) {
    for (const [id, entry] of Object.entries(entries)) if (entry.removal) forget(entries, id);
  }
}

it('uninstalls exactly what has left the desired set, in a graph that can always finish', async () => {
  const seen = { moved: 0, uninstalled: 0, returned: 0 };
  const commit = fc.record({
    cluster: clusterOne,
    changed: fc.option(profiles, { freq: 3 }),
    finishes: fc.boolean(),
  });
  const property = fc.asyncProperty(
    profiles,
    fc.array(commit, { minLength: 5, maxLength: 8 }),
    async (first, commits) => {
      let [ledger, current] = [emptyLedger('acme', 'one'), first];
      for (const { cluster, changed, finishes } of commits) {
        current = changed ?? current;
        const files: Files = { ...CONFIG, 'clusters/one.yaml': yamlOf([cluster, ...current]) };
        const set = (await resolveAll(files)).desired.one?.set;
        if (!set) continue;
        const before = ledger;
        ledger = takeIn(before, {
          set,
          commit: undefined,
          lister: samples.listerAt('c1'),
          now: '2024-01-01T00:00:00Z',
        });

        const known = Object.keys(before.releases);
        const gone = known.filter((id) => !set.releases.some((release) => release.id === id)).sort();
        const histories = new Map(known.map((id) => [id, [DEPLOYED]]));
        const verdicts = samples.judged(ledger, set, histories, { allowAll: true });
        const graph = buildGraph(set, ledger);
        expect(
          Object.keys(ledger.releases)
            .filter((id) => verdicts.get(id)?.type === 'remove')
            .sort(),
        ).toEqual(gone);
        expect(graph.flatMap(({ id, step }) => (step.type === 'uninstall' ? [id] : [])).sort()).toEqual(gone);
        expect(stuck(graph)).toEqual([]);

        seen.uninstalled += gone.length;
        for (const { id, profile } of set.releases) {
          if (before.releases[id] && before.releases[id].profile !== profile) seen.moved++;
          if (before.releases[id]?.removal) seen.returned++;
          Object.assign(ledger.releases[id], { state: samples.DEPLOYED });
        }
        if (finishes) converge(ledger, set);
      }
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 150 });
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(20);
});
