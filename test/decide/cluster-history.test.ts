import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  ENTRIES_PER_ITEM,
  HISTORY_FORMAT,
  LARGEST_HISTORY,
  withEntries,
  type HistoryEntry,
} from '../../src/decide/cluster-history.ts';

const at = (minute: number) => new Date(minute * 60_000).toISOString();
const entry = (minute: number, more: Partial<HistoryEntry> = {}): HistoryEntry => ({
  at: at(minute),
  id: 'apps/web',
  state: 'ready',
  commit: 'a'.repeat(40),
  ...more,
});
const OTHER = 'b'.repeat(40);

test.each<[string, Partial<HistoryEntry> | undefined, Partial<HistoryEntry>, boolean]>([
  ['an upgrade after an upgrade', { action: 'upgrade' }, { action: 'upgrade' }, true],
  ['a release that was found ready', undefined, {}, false],
  ['a takeover that made no revision', undefined, { details: ['takes over'] }, true],
  ['a new hold', { action: 'install' }, { state: 'held' }, true],
  ['a hold that is lifted', { state: 'held' }, {}, true],
  ['a hold in other words', { state: 'held', reason: '1m' }, { state: 'held', reason: '2m' }, false],
  [
    'a hold that a later commit leaves',
    { state: 'held', reason: 'x' },
    { state: 'held', reason: 'x', commit: OTHER },
    false,
  ],
  [
    'another block, by another commit',
    { state: 'blocked', reason: 'x' },
    { state: 'blocked', reason: 'y', commit: OTHER },
    true,
  ],
  [
    'a second revision by hand',
    { state: 'overridden', revision: 2 },
    { state: 'overridden', revision: 3 },
    true,
  ],
])('%s, after %j, is %j. It gets an entry: %s', (_, last, next, isAdded) => {
  const before = last ? [entry(1, last)] : [];
  expect(withEntries(before, [entry(2, next)])).toHaveLength(before.length + Number(isAdded));
});

test('the same repair, again and again, is one entry', () => {
  const repair = (minute: number, details = ['replicas']) => entry(minute, { action: 'repair', details });
  const entries = withEntries(
    [],
    [repair(1), entry(2, { id: 'apps/db', action: 'install' }), repair(3), repair(4), repair(5, ['image'])],
  );
  expect(entries.map((one) => [one.at, one.repeats])).toEqual([
    [at(5), undefined],
    [at(4), { times: 3, since: at(1) }],
    [at(2), undefined],
  ]);
});

test('a release that changes all the time pushes out only its own entries', () => {
  const busy = Array.from({ length: 500 }, (_, n) => entry(n + 2, { action: 'upgrade' }));
  const entries = withEntries([entry(1, { id: 'apps/db', action: 'install' })], busy);
  expect([entries.length, entries[0].at, entries.at(-1)?.id]).toEqual([
    ENTRIES_PER_ITEM + 1,
    at(501),
    'apps/db',
  ]);
});

test('whatever is added, the history opens, is within its size, and has the newest', () => {
  const burst = fc.record({
    items: fc.integer({ min: 1, max: 300 }),
    text: fc.constantFrom('x', '語', '"'),
    length: fc.nat(5000),
    lines: fc.nat(40),
  });
  const property = fc.property(fc.array(burst, { minLength: 1, maxLength: 4 }), (bursts) => {
    let [entries, minute] = [[] as HistoryEntry[], 0];
    for (const { items, text, length, lines } of bursts) {
      const long = text.repeat(length);
      const fresh = Array.from({ length: items }, (_, n) =>
        entry(++minute, {
          id: `apps/${n}`,
          action: 'upgrade',
          reason: long,
          details: Array(lines).fill(long),
        }),
      );
      entries = withEntries(entries, fresh);
    }
    expect(HISTORY_FORMAT.schema.parse({ version: 1, entries }).entries[0].at).toBe(at(minute));
    expect(Buffer.byteLength(JSON.stringify(entries))).toBeLessThanOrEqual(
      LARGEST_HISTORY + entries.length + 1,
    );
  });
  fc.assert(property, { seed: 20, numRuns: 15 });
});
