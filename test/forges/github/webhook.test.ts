import { expect, test } from 'vitest';
import { readEvent } from '../../../src/forges/webhooks.ts';
import { groupOf } from '../../../src/hub/jobs.ts';
import { example } from './examples.ts';

const WATCHED = {
  forge: 'github',
  repoUrl: '',
  repoName: 'Acme/Fleet',
  branch: 'main',
  repoPath: '',
} as const;
const [OLD, NEW, NONE] = ['a', 'b', '0'].map((digit) => digit.repeat(40));
const push = (more: object = {}) => ({
  ...example('push'),
  ref: 'refs/heads/main',
  before: OLD,
  after: NEW,
  deleted: false,
  ...more,
});
const pull = (action: string, more: object = {}) => ({ ...example('pull_request', action), ...more });
const edited = (changes: object) => pull('opened', { action: 'edited', changes });
const group = example('merge_group', 'checks_requested');
const rerun = (name: string, id: string, action = 'rerequested') => ({
  ...example('check_run', action),
  check_run: { name, external_id: id },
});
const suite = example('check_suite', 'rerequested');
const PLAN = { type: 'plan', subject: 2 };

test.each([
  ['a push', 'push', push(), { type: 'push', before: OLD, after: NEW }, 'fleet'],
  ['a new branch', 'push', push({ before: NONE }), { type: 'push', after: NEW }, 'fleet'],
  ['an opened request', 'pull_request', pull('opened'), PLAN, 'plan/2'],
  ['new commits', 'pull_request', pull('synchronize'), PLAN, 'plan/2'],
  ['a reopened request', 'pull_request', pull('reopened'), PLAN, 'plan/2'],
  ['a changed base', 'pull_request', edited({ base: { ref: { from: 'next' } } }), PLAN, 'plan/2'],
  [
    'a merge group',
    'merge_group',
    group,
    { type: 'plan', subject: group.merge_group.head_sha },
    `plan/${group.merge_group.head_sha}`,
  ],
  [
    'a re-run of all checks',
    'check_suite',
    suite,
    { type: 'recheck', commit: suite.check_suite.head_sha, appId: 29310, pulls: [] },
    `recheck/${suite.check_suite.head_sha}`,
  ],
  ['a re-run', 'check_run', rerun('fermata/plan', '2:abc'), PLAN, 'plan/2'],
])('%s makes a job of identifiers', (_, event, payload, job, name) => {
  const asked: any = readEvent(event, payload, WATCHED);
  expect(asked).toEqual(job);
  expect(groupOf(asked)).toBe(name);
});

test.each([
  ['a ping', 'ping', example('ping'), 'does not act'],
  ['an event named like a property', 'constructor', push(), 'does not act'],
  ['another repository', 'push', push({ repository: { full_name: 'mallory/fleet' } }), 'another repository'],
  ['a tag', 'push', push({ ref: 'refs/tags/main' }), 'not about the branch'],
  ["the merge queue's branch", 'push', push({ ref: group.merge_group.head_ref }), 'not about the branch'],
  ['a deleted branch', 'push', push({ after: NONE }), 'deleted'],
  ['a label', 'pull_request', pull('labeled'), 'does not change'],
  ['a closed request', 'pull_request', pull('closed'), 'does not change'],
  ['a new title', 'pull_request', edited({ title: { from: 'old' } }), 'does not change'],
  [
    'a request into another branch',
    'pull_request',
    pull('opened', { pull_request: { base: { ref: 'next' } } }),
    'not about the branch',
  ],
  ['a destroyed merge group', 'merge_group', { ...group, action: 'destroyed' }, 'no check'],
  [
    "another branch's queue",
    'merge_group',
    { ...group, merge_group: { head_sha: NEW, base_ref: 'refs/heads/next' } },
    'not about the branch',
  ],
  ['a check suite that has completed', 'check_suite', example('check_suite', 'completed'), 'no request'],
  ['our own new check run', 'check_run', rerun('fermata/plan', '2:abc', 'created'), 'no request'],
  ["another hub's re-run", 'check_run', rerun('fermata/plan (staging)', '2:abc'), 'no request'],
])('%s is ignored', (_, event, payload, why) => {
  expect(readEvent(event, payload, WATCHED)).toEqual({
    type: 'ignored',
    why: expect.stringContaining(why),
  });
});

test.each([
  ['push', undefined],
  ['push', push({ ref: 7 })],
  ['pull_request', pull('opened', { number: '../1' })],
  ['merge_group', { ...group, merge_group: { head_sha: 'main', base_ref: 'refs/heads/main' } }],
])('a malformed %s is refused', (event, payload) => {
  expect(readEvent(event, payload, WATCHED)).toBeUndefined();
});

test('without owner/name, the last part of the address must match', () => {
  const verdicts = ['/srv/fleet.git/', '/srv/other'].map((repoUrl) =>
    readEvent('push', push(), { ...WATCHED, repoName: undefined, repoUrl }),
  );
  expect(verdicts.map((event) => event?.type)).toEqual(['push', 'ignored']);
});
