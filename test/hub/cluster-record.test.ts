import { expect, test } from 'vitest';
import { clusterRecord, historyRecord, NO_PASS_YET } from '../../src/hub/cluster-record.ts';
import { isNews, recordPass, withPass } from '../../src/hub/record-pass.ts';
import type { PassResult } from '../../src/decide/outcome.ts';
import { MemoryStore } from './memory-store.ts';
import { drift, DRIFTED, FAILED, item, result, UNREACHABLE } from './results.ts';

type More = Partial<PassResult>;
const after = (record = NO_PASS_YET, more: More = {}, sweep = true, now = 10) =>
  withPass(record, { result: result(more), sweep, began: now - 1, nextWithin: 100 }, now);

test.each<[string, More, boolean, boolean]>([
  ['a sweep that finds it clean', {}, true, false],
  [
    'a sweep that repairs it',
    { items: [item({ action: 'repair', drift: [drift({ repaired: true })] })] },
    true,
    false,
  ],
  ['a sweep that finds it again', DRIFTED, true, true],
  ['a pass that does not compare it', {}, false, true],
  ['a pass that upgrades it', { items: [item({ action: 'upgrade' })] }, false, false],
  ['a pass that no longer has it', { items: [] }, false, false],
  ['a sweep that leaves it suspended', { items: [item({ state: 'suspended' })] }, true, true],
  ['a sweep that runs out of time before it', { status: 'continue', items: [] }, true, true],
  ['a sweep that cannot reach the cluster', UNREACHABLE, true, true],
])("a release's drift after %s", (_, more, sweep, stays) => {
  expect(after(after(undefined, DRIFTED), more, sweep).drift).toEqual(stays ? { 'apps/web': [drift()] } : {});
});

test('a pass that sees nothing keeps the last items, and only a sweep counts as one', () => {
  expect(after({ ...after(), running: true }, UNREACHABLE, false, 20)).toMatchObject({
    running: false,
    passed: 19,
    swept: 9,
    ended: 20,
    result: { status: 'error', items: [item()] },
  });
});

test.each<[string, More, More, number, boolean]>([
  ['the same again', {}, {}, 20, false],
  ['the same desired set at a later commit', { commit: 'a' }, { commit: 'b' }, 20, false],
  ['a repair', {}, { items: [item({ action: 'repair', drift: [drift({ repaired: true })] })] }, 20, false],
  ['the same error in other words', UNREACHABLE, { ...UNREACHABLE, reason: 'other' }, 20, false],
  ['another desired set', { digest: 'a' }, { digest: 'b' }, 20, true],
  ['a failure', {}, FAILED, 20, true],
  ['the same failure at a later commit', { ...FAILED, commit: 'a' }, { ...FAILED, commit: 'b' }, 20, true],
  ['drift', {}, DRIFTED, 20, true],
  ['the end of a long silence', {}, {}, 400, true],
])('whether it is news: %s', (_, first, second, now, expected) => {
  const before = after(undefined, first);
  expect(isNews(before, after(before, second, true, now))).toBe(expected);
});

test("a damaged record counts as lost, and a later release's is not overwritten", async () => {
  const store = new MemoryStore();
  const pass = () => recordPass(store, { result: result(), sweep: false, began: 1 });
  await store.put('clusters/one/result.json', Buffer.from('{"version": 1, "runn'));
  await pass();
  expect(await clusterRecord(store, 'one').read()).toMatchObject({ passed: 1 });
  await store.put('clusters/one/result.json', Buffer.from('{"version": 2}'));
  await expect(pass()).rejects.toMatchObject({ code: 'newer-record' });
});

test("a store that refuses the copy of a history still gets the pass's result, and the copy at the next pass", async () => {
  const store = new MemoryStore();
  const history = [{ at: '2026-03-02T10:00:00Z', id: 'apps/web', state: 'failed' } as const];
  const ended = { result: result(FAILED), sweep: false, began: 0, history };
  await store.put('clusters/one/history.json', Buffer.from('{"version": 99}'));
  await recordPass(store, ended);
  expect((await clusterRecord(store, 'one').read())?.result?.status).toBe('unconverged');

  await store.delete('clusters/one/history.json');
  await recordPass(store, ended);
  expect((await historyRecord(store, 'one').read())?.entries).toEqual(history);
});
