import { describe, expect, it } from 'vitest';

import {
  afterFailure,
  afterPass,
  dueWork,
  pauseBefore,
  START,
  type Rhythm,
  type Work,
} from '../../src/agent/rhythm.ts';
import type { PassResult } from '../../src/decide/outcome.ts';

const PACE = { poll: 10_000, sweep: 600_000 };

/** A sweep of the index `a` at time 0, and then plain passes, with these results. */
const after = (...statuses: PassResult['status'][]) =>
  statuses.reduce(
    (state, status, n) => afterPass(state, { work: n ? 'pass' : 'sweep', digest: 'a', status }, PACE, 0),
    START,
  );
const failing = after('unconverged', 'unconverged', 'unconverged');

describe('what is due', () => {
  it.each<[string, Rhythm, string, number, Work | undefined]>([
    ['the agent has just started', START, 'a', 0, 'sweep'],
    ['nothing changed', after('converged'), 'a', 599, undefined],
    ['the cluster is frozen', after('skipped'), 'a', 599, undefined],
    ['the index changed', after('converged'), 'b', 1, 'pass'],
    ['the sweep interval is over', after('converged'), 'a', 600, 'sweep'],
    [
      'a pass came between two sweeps',
      afterPass(after('converged'), { work: 'pass', digest: 'b', status: 'converged' }, PACE, 590_000),
      'b',
      600,
      'sweep',
    ],
    ['a pass failed a moment ago', after('error'), 'a', 9, undefined],
    ['a pass failed one poll ago', after('error'), 'a', 10, 'pass'],
    ['a pass asked to be continued', after('continue'), 'a', 10, 'pass'],
    ['three passes failed, six polls ago', failing, 'a', 60, undefined],
    ['three passes failed, seven polls ago', failing, 'a', 70, 'pass'],
    ['three passes failed, and a fix arrives', failing, 'b', 1, 'pass'],
    [
      'the fix failed too, one poll ago',
      afterPass(failing, { work: 'pass', digest: 'b', status: 'error' }, PACE, 0),
      'b',
      10,
      'pass',
    ],
    ['a retry converged', after('error', 'converged'), 'a', 599, undefined],
  ])('%s', (_, state, digest, seconds, work) => {
    expect(dueWork(state, digest, PACE, seconds * 1000)).toBe(work);
  });
});

describe('the pause before a poll', () => {
  it.each<[string, Rhythm, number, number, number]>([
    ['the hub answers, with the least jitter', START, 10, 0, 8],
    ['the hub answers, with the most jitter', START, 10, 1, 12],
    ['the hub failed twice', afterFailure(afterFailure(START)), 10, 0.5, 40],
    ['the hub has been down for days', { ...START, failures: 2000 }, 10, 0.5, 300],
    ['polls are rarer than the longest backoff', afterFailure(START), 3600, 0.5, 3600],
  ])('%s', (_, state, poll, random, seconds) => {
    expect(pauseBefore(state, { ...PACE, poll: poll * 1000 }, random)).toBeCloseTo(seconds * 1000);
  });
});
