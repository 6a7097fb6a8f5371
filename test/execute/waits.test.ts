import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';

import { sleep } from '../../src/async.ts';
import { MADE_WAY, OUT_OF_TIME, Waits, type WaitLimits } from '../../src/execute/waits.ts';
import { NOW } from '../decide/samples.ts';

const waitsWith = (limits: Partial<WaitLimits> = {}) =>
  new Waits({
    signal: new AbortController().signal,
    now: Date.now,
    hasNewerCommit: async () => false,
    ...limits,
  });
const forEver = (waits: Waits) =>
  waits.during(Date.now(), 3_600_000, ({ signal }) => sleep(3_600_000, signal));

describe('by the clock', () => {
  beforeEach(() => void vi.setSystemTime(NOW));
  afterEach(() => void vi.useRealTimers());

  it.each([
    ['begins now', 0, 300, 300],
    ['began in an earlier pass', 200, 300, 100],
    ['is over, and gets a second look', 1000, 300, 5],
    ['is shorter than a second look', 1000, 2, 2],
    ['began by a clock that is ahead', -3600, 300, 300],
  ])('a wait that %s', async (_, ago, length, left) => {
    const until = await waitsWith().during(NOW - ago * 1000, length * 1000, async (options) => options.until);
    expect(until).toBe(NOW + left * 1000);
  });

  it('nothing begins in the last ten seconds of a pass', () => {
    expect(() => waitsWith({ deadline: NOW + 10_000 }).assertTimeLeft()).not.toThrow();
    expect(() => waitsWith({ deadline: NOW + 9000 }).assertTimeLeft()).toThrow(OUT_OF_TIME);
  });
});

it('a wait gives way before the deadline of its pass', async () => {
  await expect(forEver(waitsWith({ deadline: Date.now() + 5000 }))).rejects.toThrow(OUT_OF_TIME);
});

it('a wait gives way to another commit, and the pass then begins nothing more', async () => {
  const waits = waitsWith({ hasNewerCommit: async () => true });
  expect(await waits.during(Date.now(), 1000, async () => 'short')).toBe('short');
  expect(() => waits.assertTimeLeft()).not.toThrow();
  await expect(forEver(waits)).rejects.toThrow(MADE_WAY);
  expect(() => waits.assertTimeLeft()).toThrow(MADE_WAY);
});
