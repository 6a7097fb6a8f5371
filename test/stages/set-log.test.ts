import { expect, test } from 'vitest';
import type { ItemResult } from '../../src/decide/outcome.ts';
import {
  beginSet,
  endSet,
  noteHealth,
  revertTargets,
  soakEnd,
  type SetLog,
} from '../../src/decide/set-log.ts';

const item = (state: ItemResult['state'], more: Partial<ItemResult> = {}): ItemResult => ({
  id: 'shop/api',
  state,
  ...more,
});
const pass = (log: SetLog, contents: string, now: number, ...items: ItemResult[]) =>
  endSet(beginSet(log, { contents, commit: contents }, now), items, now);

test.each<[ItemResult[], object]>([
  [[item('ready'), item('drifted'), item('removed')], { state: 'converged', setAside: undefined }],
  [[item('overridden')], { state: 'converged', setAside: ['shop/api'] }],
  [[item('suspended', { suspension: { by: 'person' } })], { state: 'converged', setAside: ['shop/api'] }],
  [[item('pending')], { state: 'changing' }],
  [[item('held')], { state: 'failed', reason: 'shop/api is held' }],
  [
    [item('held'), item('pending'), item('stalled', { id: 'shop/db' })],
    { state: 'failed', reason: 'shop/db has stalled' },
  ],
])('a pass that ends with %j', (items, expected) => {
  expect(pass([], 'a', 1, ...items)[0]).toMatchObject(expected);
});

test('a soak counts only unbroken health, and a set that has had it keeps it', () => {
  let log = noteHealth(pass([], 'a', 100), undefined, 140);
  expect([log[0].soaked, soakEnd(log, 50)]).toEqual([40, 150]);
  log = noteHealth(pass(noteHealth(log, 'unhealthy', 145), 'a', 200), undefined, 230);
  expect([log[0].soaked, soakEnd(log, 50)]).toEqual([40, 250]);
  log = pass(pass(noteHealth(log, undefined, 250), 'b', 300), 'a', 400);
  expect([log[0].soaked, soakEnd(log, 50)]).toEqual([50, undefined]);
});

test('a soak begins anew when a release that was set aside gets its upgrade', () => {
  const log = noteHealth(pass([], 'a', 100, item('overridden')), undefined, 900);
  expect(soakEnd(pass(log, 'a', 1000, item('ready', { action: 'upgrade' })), 50)).toBe(1050);
});

test('a failure stands while it is tried again', () => {
  expect(pass(pass([], 'a', 1, item('failed')), 'a', 2, item('pending'))[0].state).toBe('failed');
});

test('a hundred failed commits neither grow the log for ever, nor close the way back', () => {
  let log = pass([], 'good', 1);
  for (let n = 0; n < 100; n++) log = pass(log, `bad${n}`, 2 + n, item('failed'));
  expect([log.length, revertTargets(log, 200).map(({ contents }) => contents)]).toEqual([32, ['good']]);
});

test('a soak with a release set aside counts for nothing once that release runs, however it gets there', () => {
  const aside = noteHealth(pass([], 'a', 100, item('overridden')), undefined, 900);
  const upgraded = item('ready', { action: 'upgrade' });
  const ways = [
    pass(aside, 'b', 950, upgraded),
    pass(aside, 'a', 950, upgraded, item('held', { id: 'shop/db' })),
  ];
  expect(ways.map((log) => soakEnd(pass(log, 'a', 1000, item('ready')), 50))).toEqual([1050, 1050]);
});
