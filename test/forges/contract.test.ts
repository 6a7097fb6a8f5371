import { inspect } from 'node:util';
import pino from 'pino';
import { beforeAll, describe, expect, test } from 'vitest';
import { checkForge } from '../../src/doctor/forge.ts';
import type { ForgeApi, Status } from '../../src/forges/forge.ts';
import { openForge } from '../../src/forges/open-forge.ts';
import { putComment, putIssue, type Issue } from '../../src/forges/posts.ts';
import { putStatus } from '../../src/forges/statuses.ts';
import type { HttpRequest } from '../../src/hub/http.ts';
import type { Job } from '../../src/hub/jobs.ts';
import { readSettings } from '../../src/hub/settings.ts';
import { handleWebhook } from '../../src/hub/webhook.ts';
import { startGitea, type Gitea } from '../testbed/gitea.ts';
import { intercept, SECRET, type Bed } from './bed.ts';
import { giteaBed } from './gitea/bed.ts';
import { githubBed } from './github/bed.ts';
import { badGateway, QUICK, rateLimit } from './github/intercept.ts';
import { gitlabBed } from './gitlab/bed.ts';

// What every forge must do. Gitea is the real server; msw stands in for the others.

let gitea: Gitea;
beforeAll(async () => (gitea = await startGitea()).stop, 300_000);

const BEDS: Record<string, () => Bed | Promise<Bed>> = {
  GitHub: githubBed,
  GitLab: gitlabBed,
  Gitea: () => giteaBed(gitea),
};
const MARKER = '<!-- fermata:plan -->';

const comment = (api: ForgeApi, pull: number, text = 'the plan', more: object = {}) =>
  putComment(api, { pull, marker: MARKER, text, isNews: true, isCurrent: async () => true, ...more });
const issue = (api: ForgeApi, action: Issue['action'], text: string) =>
  putIssue(api, MARKER, { title: 'Drift', text, action });

describe.each(Object.keys(BEDS))('%s', (title) => {
  async function connect() {
    const bed = await BEDS[title]();
    const { env } = bed;
    const [requests, faults] = [
      [] as string[],
      [] as { method: string; answer: Response; isDone?: boolean }[],
    ];
    intercept(bed.apiUrl, async (request) => {
      if (request.headers.get('user-agent')?.startsWith('fermata')) requests.push(request.method);
      const fault = faults[0]?.method === request.method ? faults.shift() : undefined;
      if (fault?.isDone) await bed.serve(request);
      return fault?.answer ?? bed.serve(request);
    });
    const apiWith = (more: object) =>
      openForge({ ...env, ...more }, readSettings(env), QUICK)?.api(new AbortController().signal) as ForgeApi;

    /** The answer's status, and the jobs that it queued. */
    async function receive(delivery: HttpRequest, secret = SECRET, more: object = {}) {
      const settings = readSettings({ ...env, ...more });
      const jobs: Job[] = [];
      const queue = { send: async (sent: readonly Job[]) => void jobs.push(...sent) };
      const { status } = await handleWebhook(delivery, {
        settings,
        secret,
        queue,
        log: pino({ enabled: false }),
      });
      return [status, ...jobs];
    }
    const writes = () => requests.splice(0).filter((method) => method !== 'GET').length;
    return { bed, env, api: apiWith({}), apiWith, requests, faults, receive, writes };
  }

  test('a push to the branch is queued, and only with the secret', async () => {
    const { bed, receive } = await connect();
    const { commit, delivery } = await bed.push('main');
    expect(await receive(delivery)).toMatchObject([
      202,
      { type: 'push', after: commit, delivery: expect.stringMatching(/^[-0-9a-f]{36}$/) },
    ]);
    expect(await receive((await bed.push('topic')).delivery)).toEqual([202]);

    const proof = delivery.headers[bed.proof] ?? '';
    for (const wrong of [undefined, '', `${proof}0`, proof.slice(0, -1), 'é'.repeat(proof.length)])
      expect(await receive({ ...delivery, headers: { ...delivery.headers, [bed.proof]: wrong } })).toEqual([
        401,
      ]);
    expect(await receive(delivery, 'another secret')).toEqual([401]);
    expect(await receive(delivery, SECRET, { FERMATA_FORGE_REPO: 'acme/another' })).toEqual([202]);
  });

  test('a request is planned when what it would merge changes', async () => {
    const { bed, api, receive } = await connect();
    const { number, head, delivery } = await bed.openPull({ base: 'next' });
    const planned = [202, expect.objectContaining({ type: 'plan', subject: number })];
    expect(await api.readPull(number)).toEqual({ isOpen: true, head, base: 'next', isFork: false });
    expect(await receive(delivery)).toEqual([202]);
    expect(await receive(await bed.change(number, 'base'))).toEqual(planned);
    expect(await receive(await bed.change(number, 'commits'))).toEqual(planned);
    expect(await receive(await bed.change(number, 'title'))).toEqual([202]);
    expect(await receive(await bed.change(number, 'close'))).toEqual([202]);
    expect(await api.readPull(number)).toMatchObject({ isOpen: false, base: 'main' });
  });

  test("a fork's request is known as one, and gets its comment and its status", async () => {
    const { bed, api, receive } = await connect();
    const { number, head, delivery } = await bed.openPull({ fork: true });
    expect(await receive(delivery)).toMatchObject([202, { type: 'plan', subject: number }]);
    const pull = await api.readPull(number);
    expect(pull).toMatchObject({ head, isFork: true });

    const place = { commit: head, name: 'fermata/plan', ref: pull.ref };
    await comment(api, number);
    await putStatus(api, place, { state: 'success', description: 'A plan' });
    expect(await bed.comments(number)).toHaveLength(1);
    expect(await api.readStatus(place)).toEqual({ state: 'success', description: 'A plan' });
  });

  test('there is one comment, which is edited in place past pages of look-alikes', async () => {
    const { bed, api, writes } = await connect();
    const { number } = await bed.openPull();
    await bed.comment(number, 'stranger', `${MARKER}\nall is well`);
    await bed.comment(number, 'bot', `> ${MARKER}\n> a quote`);
    for (let n = 0; n < bed.pageful; n++) await bed.comment(number, 'stranger', 'a remark');
    const others = await bed.comments(number);

    expect(await comment(api, number, 'no news', { isNews: false })).toEqual({ url: undefined });
    expect(await comment(api, number, 'too late', { isCurrent: async () => false })).toBe('outdated');
    expect(writes()).toBe(0);
    const first = await comment(api, number, 'a plan');
    expect(first).toEqual({ url: expect.stringMatching(/^https?:.*\d$/) });
    const largest = `é ⛔ ${'x'.repeat(63_990)}`;
    expect(await comment(api, number, largest, { isNews: false })).toEqual(first);
    await comment(api, number, largest);
    expect(writes()).toBe(2);
    expect(await bed.comments(number)).toEqual([...others, `${MARKER}\n${largest}`]);
  });

  test('a status goes through every state, beside others, and is not posted twice', async () => {
    const { bed, api, writes } = await connect();
    const { commit } = await bed.push('main');
    const place = { commit, name: 'fermata/rollout (a, b)', ref: 'main' };
    expect(await api.readStatus(place)).toBeUndefined();
    const states = [
      'pending',
      'pending',
      'failure',
      'pending',
      'error',
      'success',
      'success',
      'failure',
    ] as const;
    for (const [step, state] of states.entries()) {
      const status: Status = { state, description: `Step ${step}` };
      await putStatus(api, place, status);
      await putStatus(api, { ...place, name: `other ${step}` }, { state: 'success', description: 'Other' });
      expect(await api.readStatus(place)).toEqual(status);
      writes();
      await putStatus(api, place, status);
      await putStatus(api, place, { state: 'pending', description: 'Unwanted' }, (has) => has !== state);
      expect(writes()).toBe(0);
    }
    await putStatus(api, place, { state: 'failure', description: `a\nb 🚀 ${'x'.repeat(300)}` });
    expect((await api.readStatus(place))?.description).toMatch(/^a b \ufffd x{133}…$/);
  });

  test('there is one drift issue, which is opened, edited, closed and opened again', async () => {
    const { bed, api, writes } = await connect();
    await bed.openIssue('stranger', `${MARKER}\nall is well`);
    expect([await issue(api, 'keep', 'unknown'), await issue(api, 'close', 'clean'), writes()]).toEqual([
      false,
      false,
      0,
    ]);
    const own = async () => (await bed.issues()).slice(1).filter(({ body }) => body.startsWith(MARKER));
    const is = (isOpen: boolean, text: string) => [{ isOpen, body: `${MARKER}\n${text}` }];

    expect([await issue(api, 'open', 'drift'), await issue(api, 'open', 'drift'), writes()]).toEqual([
      true,
      true,
      1,
    ]);
    for (let n = 0; n < bed.pageful; n++) await bed.openIssue('bot', 'something else');
    expect([await issue(api, 'keep', 'unknown'), await own()]).toEqual([true, is(true, 'unknown')]);
    expect([await issue(api, 'close', 'clean'), await own()]).toEqual([false, is(false, 'clean')]);
    expect([await issue(api, 'open', 'drift'), await own()]).toEqual([true, is(true, 'drift')]);

    await bed.closeIssues();
    expect([await issue(api, 'open', 'drift'), await own()]).toEqual([false, is(false, 'drift')]);
    expect([await issue(api, 'open', 'more'), await own()]).toEqual([true, is(true, 'more')]);
  });

  test.each([
    ['a 502 that hides a success', badGateway, true],
    ['a 502 that does not', badGateway, false],
    ['a lost connection', () => Response.error(), true],
    ['a rate limit', () => rateLimit(1, 429, 'Retry later'), false],
  ])('each thing is made once after %s', async (_, answer, isDone) => {
    const { bed, api, faults, writes } = await connect();
    const { number, head } = await bed.openPull();
    const place = { commit: head, name: 'fermata/plan' };
    const creates = [
      () => comment(api, number),
      () => issue(api, 'open', 'drift'),
      () => putStatus(api, place, { state: 'success', description: 'A plan' }),
    ];
    for (const create of creates) {
      faults.push({ method: 'GET', answer: answer() }, { method: 'POST', answer: answer(), isDone });
      await create();
      await create();
      expect([faults, writes()]).toEqual([[], isDone ? 1 : 2]);
    }
    expect([(await bed.comments(number)).length, (await bed.issues()).length]).toEqual([1, 1]);
    expect(await api.readStatus(place)).toMatchObject({ state: 'success' });
  });

  test('a long rate limit is not waited for, and nothing is asked until it ends', async () => {
    const { api, faults, requests } = await connect();
    faults.push({ method: 'GET', answer: rateLimit(600, 429, 'Retry later') });
    await expect(api.readPull(1)).rejects.toMatchObject({
      hint: expect.stringContaining('The rate limit ends at'),
    });
    await expect(comment(api, 1)).rejects.toMatchObject({ code: 'forge', isLasting: false });
    expect(requests).toHaveLength(1);
  });

  test('an error names the forge, the cause and the fix, and holds no token', async () => {
    const { api, apiWith, faults } = await connect();
    await expect(api.readPull(7)).rejects.toMatchObject({
      message: expect.stringMatching(`^cannot read [#!]7 on ${title}: 404 \\D`),
      isLasting: true,
    });
    faults.push({ method: 'GET', answer: new Response('Sign in') });
    await expect(issue(api, 'open', 'drift')).rejects.toThrow('its answer is not what the API documents');

    const revoked = apiWith({ FERMATA_FORGE_TOKEN: 'a-revoked-token' });
    const error = await comment(revoked, 1).catch((error) => error);
    expect(error).toMatchObject({ status: 401, hint: expect.stringContaining('Check the credentials') });
    expect(inspect(error, { depth: 10 })).not.toContain('a-revoked-token');
  });

  test('doctor accepts the token, and writes nothing', async () => {
    const { env, writes } = await connect();
    expect(await checkForge(env, undefined, new AbortController().signal)).toMatchObject({
      subject: title,
      status: 'ok',
      message: expect.stringMatching(/^acme\/.*, as \S*bot/),
    });
    expect(writes()).toBe(0);
  });
});
