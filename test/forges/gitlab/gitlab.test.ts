import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { checkForge } from '../../../src/doctor/forge.ts';
import type { ForgeApi } from '../../../src/forges/forge.ts';
import { openForge } from '../../../src/forges/open-forge.ts';
import { putStatus } from '../../../src/forges/statuses.ts';
import { readEvent, WEBHOOKS } from '../../../src/forges/webhooks.ts';
import { readSettings } from '../../../src/hub/settings.ts';
import { intercept, someCommit } from '../bed.ts';
import { QUICK } from '../github/intercept.ts';
import { gitlabBed } from './bed.ts';
import { FakeGitLab } from './fake-gitlab.ts';
import { mergeRequestHook, pushHook } from './payloads.ts';

// What is particular to GitLab. The rest is in the contract.

const { env, apiUrl } = gitlabBed();
const settings = readSettings(env);
const place = { commit: someCommit(), name: 'fermata/rollout', ref: 'main' };

function connect(refusals: Response[] = []) {
  const gitlab = new FakeGitLab();
  intercept(
    apiUrl,
    async (request) => (request.method === 'POST' && refusals.shift()) || gitlab.handle(request),
  );
  return { gitlab, api: openForge(env, settings, QUICK)?.api(new AbortController().signal) as ForgeApi };
}

test('a status that was left pending is settled in its own pipeline, and not in a later one', async () => {
  const { gitlab, api } = connect();
  const first = gitlab.addPipeline(place.commit, 'main');
  await putStatus(api, place, { state: 'pending', description: 'Rolling out' });
  gitlab.addPipeline(place.commit, 'main');
  await putStatus(api, place, { state: 'pending', description: 'Soaking' });
  await putStatus(api, place, { state: 'success', description: 'Up to date' });
  expect(gitlab.jobs.filter(({ retried }) => !retried)).toMatchObject([
    { pipeline_id: first.id, status: 'success' },
  ]);
});

test("a plan's status starts no pipeline on the branch of a request whose pipelines run on the merged result", async () => {
  const { gitlab, api } = connect();
  gitlab.mergeRequests.set(1, { sha: place.commit });
  expect((await api.readPull(1)).ref).toBeUndefined();
  gitlab.addPipeline(someCommit(), 'refs/merge-requests/1/merge');
  expect((await api.readPull(1)).ref).toBe('refs/merge-requests/1/head');
});

test('a status is posted again while another is being written', async () => {
  const message = 'Another update to this commit status is in progress';
  const { gitlab, api } = connect([Response.json({ message }, { status: 409 })]);
  await putStatus(api, place, { state: 'success', description: 'Up to date' });
  expect(gitlab.jobs).toMatchObject([{ status: 'success', ref: 'main' }]);
});

test.each([
  [{ message: { description: ['is too long'] } }, 400, '400 {"description":["is too long"]}'],
  [{ error: 'insufficient_scope' }, 403, '403 insufficient_scope'],
  [{ message: '403 Forbidden' }, 403, 'on GitLab: 403 Forbidden'],
])('the refusal %j is quoted', async (body, status, said) => {
  const { api } = connect([Response.json(body, { status })]);
  await expect(putStatus(api, place, { state: 'success', description: 'd' })).rejects.toThrow(said);
});

test.each([
  [{ role: 40 }, 'ok', 'with every permission'],
  [{ role: 30 }, 'ok', 'on a protected branch only if'],
  [{ role: 20, scopes: ['read_api'] }, 'failed', 'lacks the scope api, the role Developer'],
])('doctor, for a token with %j', async (token, status, message) => {
  Object.assign(connect().gitlab, token);
  expect(await checkForge(env, undefined, new AbortController().signal)).toMatchObject({
    status,
    message: expect.stringContaining(message),
  });
});

const UNCHECKED = { merge_status: { previous: 'can_be_merged', current: 'unchecked' } };

test.each([
  ['a reopened request', 'Merge Request Hook', mergeRequestHook(3, { action: 'reopen' }), 'plan'],
  [
    'a new target, as older versions tell it',
    'Merge Request Hook',
    mergeRequestHook(3, { action: 'update' }, UNCHECKED),
    'plan',
  ],
  ['an approval', 'Merge Request Hook', mergeRequestHook(3, { action: 'approved' }), 'ignored'],
  ['the Test button', 'Merge Request Hook', mergeRequestHook(3, {}), 'ignored'],
  ['a deleted branch', 'Push Hook', pushHook('main', someCommit(), '0'.repeat(40)), 'ignored'],
  ['a tag', 'Tag Push Hook', { ...pushHook('main', '', ''), ref: 'refs/tags/main' }, 'ignored'],
  ['a request with no number', 'Merge Request Hook', mergeRequestHook(3, { iid: '../1' }), undefined],
])('%s', (_, event, payload, type) => {
  expect(readEvent(event, payload, settings)?.type).toBe(type);
});

test('a signing token proves the body and the time', () => {
  const key = Buffer.alloc(32, 7);
  const secret = `whsec_${key.toString('base64')}`;
  const signed = (body: string, age = 0, by = key) => {
    const time = String(Math.floor(Date.now() / 1000) - age);
    const signature = createHmac('sha256', by).update(`id.${time}.${body}`).digest('base64');
    return { 'webhook-id': 'id', 'webhook-timestamp': time, 'webhook-signature': `v1,${signature}` };
  };
  const headers = [signed('{}'), signed('{ }'), signed('{}', 3600), signed('{}', 0, Buffer.alloc(32, 8)), {}];
  expect(headers.map((one) => WEBHOOKS.gitlab.verify(one, '{}', secret))).toEqual([
    true,
    false,
    false,
    false,
    false,
  ]);
});
