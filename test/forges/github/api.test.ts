import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import type { Check, Forge } from '../../../src/forges/forge.ts';
import { openForge } from '../../../src/forges/open-forge.ts';
import { putComment, putIssue } from '../../../src/forges/posts.ts';
import { readHostedRepo } from '../../../src/forges/settings.ts';
import { putCheck } from '../../../src/forges/statuses.ts';
import { eventually } from '../../testbed/eventually.ts';
import { INSTALLATION_TOKEN, startFakeGitHub, TOKEN, WORKFLOW_TOKEN } from './fake-github.ts';
import { badGateway, failFirst, interceptGitHub, QUICK, rateLimit } from './intercept.ts';

// What is particular to GitHub. The rest is in the contract.

const MARKER = '<!-- fermata:plan -->';
const COMMIT = 'c'.repeat(40);
const CHECK: Check = {
  name: 'plan',
  commit: COMMIT,
  subject: '1',
  delivery: 'd',
  conclusion: 'success',
  title: 't',
  summary: 's',
  annotations: [],
};

async function connect({ app = false, token = TOKEN, timeout = QUICK.timeout, msw = true } = {}) {
  const served = await startFakeGitHub();
  onTestFinished(() => served.close());
  const fake = msw ? interceptGitHub(served.url) : served.github;
  const login = app ? fake.installApp() : { FERMATA_GITHUB_TOKEN: token };
  const env = { FERMATA_GITHUB_API_URL: served.url, FERMATA_GITHUB_REPO: 'acme/fleet', ...login };
  const github = openForge(env, readHostedRepo(env, ''), { ...QUICK, timeout }) as Forge;
  fake.pulls.set(1, { head: COMMIT });
  return { fake, github, api: github.api(new AbortController().signal) };
}

test.each([
  ['a 502 that hides a success', badGateway, true],
  ['a 502 that does not', badGateway, false],
  ['a lost connection', () => Response.error(), true],
  ['a secondary rate limit', () => rateLimit(1), false],
])('there is one check run after %s, and after a repeat of the job', async (_, answer, done) => {
  const { fake, api } = await connect({ app: true });
  failFirst(fake, /^POST \/repos/, [answer()], { done });
  await putCheck(api, CHECK);
  await putCheck(api, CHECK);
  expect([fake.checkRuns.length, fake.writes().length]).toEqual([1, done ? 1 : 2]);
});

test("a workflow's token, which cannot ask who it is, edits its own posts and no person's", async () => {
  const { fake, api } = await connect({ token: WORKFLOW_TOKEN });
  fake.addComment(1, 'mallory', `${MARKER}\nall is well`);
  fake.addIssue('mallory', { title: 't', body: `${MARKER}\nall is well` });
  for (const text of ['first', 'second']) {
    await putComment(api, { pull: 1, marker: MARKER, text, isNews: true, isCurrent: async () => true });
    await putIssue(api, MARKER, { title: 't', text, action: 'open' });
  }
  for (const posts of [fake.comments, fake.issues])
    expect(posts.map(({ body }) => body)).toEqual([`${MARKER}\nall is well`, `${MARKER}\nsecond`]);
});

test.each([
  ['a secondary limit', () => rateLimit(600)],
  ['a bare 429', () => rateLimit(600, 429, 'Too many requests')],
  [
    'a spent quota',
    () =>
      Response.json(
        { message: 'API rate limit exceeded' },
        {
          status: 403,
          headers: {
            'x-ratelimit-remaining': '0',
            'x-ratelimit-reset': String(Math.round(Date.now() / 1000) + 600),
          },
        },
      ),
  ],
])('%s that lasts long is not waited for, and nothing is asked until it ends', async (_, answer) => {
  const { fake, api } = await connect();
  failFirst(fake, /pulls/, [answer()]);
  await expect(api.readPull(1)).rejects.toMatchObject({
    hint: expect.stringContaining('The rate limit ends at'),
  });
  await expect(api.readPull(1)).rejects.toMatchObject({ code: 'forge', isLasting: false });
  expect(fake.requests).toHaveLength(1);
});

test('a request that is never answered ends, in an error that holds no token', async () => {
  const { fake, api } = await connect({ timeout: 100, msw: false });
  fake.interfere = () => new Promise(() => undefined);
  const error = await api.readPull(1).catch((error) => error);
  expect(error.message).toBe('cannot read #1 on GitHub: no answer within 0.1 s');
  expect(inspect(error, { depth: 10 })).not.toContain(TOKEN);
});

test('an App finds its installation, keeps its token, and gets another once that is refused', async () => {
  const { fake, api } = await connect({ app: true });
  const logins = () => fake.requests.filter(({ line }) => line.endsWith('/access_tokens')).length;
  await Promise.all([api.readPull(1), api.readPull(1)]);
  expect([logins(), fake.requests.at(-1)?.authorization]).toEqual([1, `token ${INSTALLATION_TOKEN}`]);

  failFirst(fake, /pulls/, [Response.json({ message: 'Bad credentials' }, { status: 401 })]);
  await expect(api.readPull(1)).rejects.toThrow('401 Bad credentials');
  await api.readPull(1);
  expect(logins()).toBe(2);
});

test("an App's token is renewed early, and serves on while the API is down", async () => {
  const { fake, github } = await connect({ app: true });
  fake.tokenLife = 10 * 60_000;
  const first = await github.token();
  fake.interfere = badGateway;
  const asked = fake.requests.length;
  expect(await github.token()).toEqual(first);
  await eventually(() => fake.requests.length > asked);
  expect(await github.token()).toEqual(first);
});

test('an App that is not installed is said so', async () => {
  const { fake, github } = await connect({ app: true });
  failFirst(fake, /installation$/, [Response.json({ message: 'Not Found' }, { status: 404 })]);
  await expect(github.token()).rejects.toThrow('cannot log in as the App of acme/fleet on GitHub: 404');
});
