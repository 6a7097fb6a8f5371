import { describe, expect, it } from 'vitest';

import { abandonedRevision, eventOfResume, missedEvent, nextStep } from '../../src/decide/next-step.ts';
import { transition, type ReleaseState } from '../../src/decide/states.ts';
import { DEPLOYED, historyOf, NOW } from './samples.ts';

const attempt = (more: object = {}) => ({ hash: 'new', generation: 1, tries: 0, recreated: false, ...more });
const underway = { good: 1, started: NOW, progress: { phase: 'wait', since: NOW } };
const NEW = { type: 'new' };
const outdated = (revision?: number, more: object = {}) => ({ type: 'outdated', revision, good: 1, ...more });
const deploying = { type: 'deploying', action: 'upgrade', revision: 2, attempt: attempt(), ...underway };
const rollingBack = { type: 'rolling-back', revision: 3, attempt: attempt({ tries: 1 }), ...underway };
const uninstalling = { type: 'uninstalling', revision: 1, ...underway };
const failed = (tries: number, more: object = {}, state: object = {}) => ({
  type: 'failed',
  revision: 3,
  good: 3,
  rollbackDue: false,
  attempt: attempt({ tries, ...more }),
  ...state,
});
const rollbackDue = (revision: number) => failed(1, {}, { revision, good: 1, rollbackDue: true });
const ROLLED_BACK = ['superseded', 'failed', 'deployed'];

const stepOf = (state: object, revisions: string[], hash: string, now = NOW) =>
  nextStep({ state: state as ReleaseState, history: historyOf(...revisions), hash, policy: 'same', now });

describe('the next step for a release', () => {
  const install = { type: 'deploy', action: 'install' };
  const upgrade = { type: 'deploy', action: 'upgrade' };
  const overridden = (n: number) => ({ type: 'overridden', reason: `revision ${n} was made by hand` });
  const [finish, stalled] = [{ type: 'finish' }, { type: 'stalled', attempt: expect.anything() }];

  it.each<[string, object, string[], string, object]>([
    ['nothing changed', DEPLOYED, ['deployed'], 'running', { type: 'none' }],
    ['its inputs changed', DEPLOYED, ['deployed'], 'new', upgrade],
    ['it is new', NEW, [], 'new', install],
    ['someone installed it before Fermata came', NEW, ['deployed by hand'], 'new', upgrade],
    [
      'it ran once, and its last rollback by hand failed',
      NEW,
      ['superseded', 'failed by hand'],
      'new',
      upgrade,
    ],
    ['it was uninstalled by hand', DEPLOYED, [], 'running', install],
    ['it was uninstalled by hand, keeping its history', DEPLOYED, ['uninstalled'], 'running', install],
    ['it was upgraded by hand', DEPLOYED, ['superseded', 'deployed by hand'], 'running', overridden(2)],
    [
      'it was installed again by hand, under the same number',
      DEPLOYED,
      ['deployed by hand'],
      'running',
      overridden(1),
    ],
    [
      'its inputs changed after an upgrade by hand',
      DEPLOYED,
      ['superseded', 'deployed by hand'],
      'new',
      upgrade,
    ],
    [
      'it was rolled back by hand between two tries',
      failed(1, {}, { revision: 2 }),
      ROLLED_BACK,
      'new',
      overridden(3),
    ],
    ['a half-applied commit was reverted', outdated(1, { hash: 'new' }), ['deployed'], 'running', upgrade],
    ['its first install failed', failed(1, {}, { revision: 1, good: undefined }), ['failed'], 'new', install],
    [
      'so did one over uninstalled records',
      failed(1, {}, { revision: 2, good: undefined }),
      ['superseded', 'failed'],
      'new',
      install,
    ],
    [
      'its upgrade and its rollback both failed',
      failed(1),
      ['superseded', 'failed', 'failed'],
      'new',
      upgrade,
    ],
    ['a rollback is still to come', rollbackDue(2), ['deployed', 'failed'], 'new', finish],
    ['a fix comes before that rollback', rollbackDue(2), ['deployed', 'failed'], 'newer', upgrade],
    ['a pass died while it waited', deploying, ['deployed', 'pending-upgrade'], 'new', finish],
    ['a fix comes during the wait', deploying, ['deployed', 'pending-upgrade'], 'newer', upgrade],
    ['a pass died in its rollback', rollingBack, ['deployed', 'failed', 'pending-rollback'], 'new', finish],
    ['it failed twice', failed(2), ROLLED_BACK, 'new', upgrade],
    ['it failed three times', failed(3), ROLLED_BACK, 'new', stalled],
    ['it failed once, after a recreate', failed(1, { recreated: true }), ROLLED_BACK, 'new', stalled],
    ['it stalled, and has new inputs', failed(3), ROLLED_BACK, 'newer', upgrade],
    ['it stalled, and has a new policy', failed(3, { policy: 'other' }), ROLLED_BACK, 'new', upgrade],
  ])('%s', (_, state, revisions, hash, step) => {
    expect(stepOf(state, revisions, hash)).toEqual(step);
  });

  it.each<[string, number, object]>([
    [
      'is under 15 minutes old',
      15 * 60_000 - 1,
      { type: 'busy', reason: expect.stringContaining('revision 2') },
    ],
    ['is 15 minutes old', 15 * 60_000, upgrade],
  ])("someone else's pending revision %s", (_, age, step) => {
    expect(stepOf(DEPLOYED, ['deployed', 'pending-upgrade by hand'], 'new', NOW + age)).toEqual(step);
  });
});

describe('catching up with a pass that died', () => {
  const tried = (revision: number) => outdated(revision, { hash: 'new' });
  const [flux, removed] = [{ engine: 'flux' }, { removal: { since: 2, awaits: [] } }];

  it.each<[string, object, object, string[], object, number?]>([
    ['it had written no record', deploying, {}, ['deployed'], tried(1)],
    ['its revision is pending', deploying, {}, ['deployed', 'pending-upgrade'], deploying],
    [
      'a record of other inputs has that number',
      { ...deploying, started: 1 },
      {},
      ['deployed', 'pending-upgrade'],
      tried(1),
    ],
    ['its revision was given up, which is not a try', deploying, {}, ['deployed', 'failed'], tried(2)],
    [
      'it had finished',
      deploying,
      {},
      ['superseded', 'deployed'],
      { type: 'deployed', hash: 'new', revision: 2 },
    ],
    [
      'it had finished, and lost an object meanwhile',
      { ...deploying, doubted: true },
      {},
      ['superseded', 'deployed'],
      outdated(2, { good: 2, hash: 'new' }),
    ],
    [
      "the pending revision is someone else's",
      deploying,
      {},
      ['deployed', 'pending-upgrade by hand'],
      tried(1),
    ],
    ['someone has upgraded since', deploying, {}, ['superseded', 'superseded', 'deployed by hand'], tried(2)],
    ['its record landed late', tried(1), {}, ['deployed', 'pending-upgrade'], tried(2), 2],
    [
      'it had noted a failure, and not marked the record',
      rollbackDue(2),
      {},
      ['deployed', 'pending-upgrade'],
      rollbackDue(2),
      2,
    ],
    [
      'someone has rolled back by hand since',
      rollbackDue(2),
      {},
      ROLLED_BACK,
      { ...rollbackDue(2), rollbackDue: false },
    ],
    ['its rollback had finished', rollingBack, {}, ROLLED_BACK, failed(1)],
    ['its rollback had written no record', rollingBack, {}, ['deployed', 'failed'], rollbackDue(2)],
    ['it was uninstalling, and is back in git', uninstalling, {}, ['uninstalling'], outdated(1), 1],
    ['it was uninstalling, and is still out of git', uninstalling, removed, ['uninstalling'], uninstalling],
    ['Flux failed it, which is yet to be dealt with', deploying, flux, ['deployed', 'failed'], deploying],
    [
      'Flux applied the same spec again',
      DEPLOYED,
      flux,
      ['superseded', 'deployed'],
      { ...DEPLOYED, revision: 2 },
    ],
    ['someone upgraded behind Flux', DEPLOYED, flux, ['superseded', 'deployed by hand'], DEPLOYED],
  ])('%s', (_, state, more, revisions, expected, abandoned) => {
    const [entry, history]: any[] = [{ state, engine: 'helm', ...more }, historyOf(...revisions)];
    const event = missedEvent(entry, history);
    if (event) transition(entry, event);
    expect([entry.state, abandonedRevision(entry.state, history)?.number]).toEqual([expected, abandoned]);
  });
});

describe('after fermata resume', () => {
  it.each<[string, object, string[], string, string]>([
    ['an untouched release makes no revision', DEPLOYED, ['deployed'], 'running', 'none'],
    ['an overridden release is upgraded', DEPLOYED, ['superseded', 'deployed by hand'], 'running', 'deploy'],
    ['a stalled release is tried again', failed(3), ROLLED_BACK, 'new', 'deploy'],
    ['so is one that stalled on a recreate', failed(1, { recreated: true }), ROLLED_BACK, 'new', 'deploy'],
    ['a wait goes on', deploying, ['deployed', 'pending-upgrade'], 'new', 'finish'],
    [
      "someone else's running upgrade is still left alone",
      DEPLOYED,
      ['deployed', 'pending-upgrade by hand'],
      'running',
      'busy',
    ],
  ])('%s', (_, state, revisions, hash, type) => {
    const entry: any = { state };
    const event = eventOfResume(entry.state, historyOf(...revisions));
    if (event) transition(entry, event);
    expect(stepOf(entry.state, revisions, hash).type).toBe(type);
  });
});

it('an event that a state cannot meet is a fault, and changes nothing', () => {
  const entry = { state: DEPLOYED };
  expect(() => transition(entry, { type: 'succeeded' })).toThrow('cannot happen in the state deployed');
  expect(entry.state).toBe(DEPLOYED);
});
