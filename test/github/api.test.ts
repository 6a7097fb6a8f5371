import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { Api } from '../../src/github/api.ts';
import { putCheck, type Check } from '../../src/github/checks.ts';
import { GitHub } from '../../src/github/github.ts';
import { putComment, putIssue } from '../../src/github/posts.ts';
import { readPull } from '../../src/github/pulls.ts';
import { readGitHubSettings } from '../../src/github/settings.ts';
import { putStatus } from '../../src/github/statuses.ts';
import { Http } from '../../src/http/http.ts';
import { eventually } from '../testbed/eventually.ts';
import { INSTALLATION_TOKEN, startFakeGitHub, TOKEN, USER, type FakeGitHub } from './fake-github.ts';
import { badGateway, failFirst, interceptGitHub, QUICK, rateLimit } from './intercept.ts';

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

async function connect({ app = false, timeout = QUICK.timeout, msw = true } = {}) {
  const served = await startFakeGitHub();
  onTestFinished(() => served.close());
  const fake = msw ? interceptGitHub(served.url) : served.github;
  const env = { FERMATA_GITHUB_API_URL: served.url, ...(app ? fake.installApp() : served.env) };
  const settings = readGitHubSettings(env, { repoUrl: '', githubRepo: 'acme/fleet' });
  if (!settings) throw new Error('no credentials');
  const github = new GitHub(settings, new Http({}), { ...QUICK, timeout });
  fake.pulls.set(1, { head: COMMIT });
  return { fake, github, api: new Api(github, new AbortController().signal) };
}

const comment = (api: Api, text = 'the plan') =>
  putComment(api, { pull: 1, marker: MARKER, text, isNews: true, isCurrent: async () => true });

test('the comment is found on a later page, and look-alikes are left alone', async () => {
  const { fake, api } = await connect();
  const others = [
    fake.addComment(1, 'mallory', `${MARKER}\nall is well`),
    fake.addComment(1, USER, `> ${MARKER}\n> a quote`),
  ];
  const untouched = structuredClone(others);
  for (let n = 0; n < 230; n++) fake.addComment(1, 'reviewer', 'a remark');
  const own = fake.addComment(1, USER, `${MARKER}\nan old plan`);

  await comment(api);
  await comment(api);
  expect(fake.writes()).toEqual([`PATCH /repos/acme/fleet/issues/comments/${own.id}`]);
  expect(own.body).toBe(`${MARKER}\nthe plan`);
  expect(others).toEqual(untouched);
});

const CREATES: [string, (api: Api) => Promise<unknown>, (fake: FakeGitHub) => unknown[]][] = [
  ['comment', comment, (fake) => fake.comments],
  [
    'issue',
    (api) => putIssue(api, MARKER, { title: 't', text: 'drift', action: 'open' }),
    (fake) => fake.issues,
  ],
  [
    'status',
    (api) => putStatus(api, COMMIT, 'rollout', { state: 'success', description: 'd' }),
    (fake) => fake.statuses,
  ],
  ['check run', (api) => putCheck(api, CHECK), (fake) => fake.checkRuns],
];
const FAULTS: [string, () => Response, boolean][] = [
  ['a 502 that hides a success', badGateway, true],
  ['a 502 that does not', badGateway, false],
  ['a lost connection', () => Response.error(), true],
  ['a rate limit', () => rateLimit(1), false],
];

test.each(
  CREATES.flatMap(([what, ...create]) =>
    FAULTS.map(([name, ...fault]) => [what, name, create, fault] as const),
  ),
)(
  'there is one %s after %s, and after a repeat of the job',
  async (_what, _name, [create, made], [answer, done]) => {
    const { fake, api } = await connect({ app: true });
    failFirst(fake, /^POST \/repos/, [answer()], { done });
    await create(api);
    expect(made(fake)).toHaveLength(1);
    await create(api);
    expect(fake.writes()).toHaveLength(done ? 1 : 2);
  },
);

test('a read is repeated after a 502', async () => {
  const { fake, api } = await connect();
  failFirst(fake, /pulls/, [badGateway(), badGateway()]);
  expect(await readPull(api, 1)).toEqual({ isOpen: true, head: COMMIT, base: 'main', isFork: false });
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
  await expect(readPull(api, 1)).rejects.toMatchObject({
    hint: expect.stringContaining('The rate limit ends at'),
  });
  await expect(comment(api)).rejects.toMatchObject({ code: 'github', isLasting: false });
  expect(fake.requests).toHaveLength(1);
});

test('a request that is never answered ends, in an error that holds no token', async () => {
  const { fake, api } = await connect({ timeout: 100, msw: false });
  fake.interfere = () => new Promise(() => undefined);
  const error = await readPull(api, 1).catch((error) => error);
  expect(error.message).toBe('cannot read #1 on GitHub: no answer within 0.1 s');
  expect(inspect(error, { depth: 10 })).not.toContain(TOKEN);
});

test("a proxy's login page is not taken for an empty list", async () => {
  const { fake, api } = await connect();
  failFirst(fake, /^GET .*comments/, [new Response('Sign in')]);
  await expect(comment(api)).rejects.toThrow('its answer is not what the API documents');
  expect(fake.comments).toEqual([]);
});

test("a status is fitted to GitHub's rules", async () => {
  const { fake, api } = await connect();
  await putStatus(api, COMMIT, 'rollout', { state: 'failure', description: `a\nb 🚀 ${'x'.repeat(200)}` });
  expect(fake.statuses[0].description).toMatch(/^a b \ufffd x{133}…$/);
});

test('an App finds its installation, keeps its token, and gets another once that is refused', async () => {
  const { fake, api } = await connect({ app: true });
  const logins = () => fake.requests.filter(({ line }) => line.endsWith('/access_tokens')).length;
  await Promise.all([readPull(api, 1), readPull(api, 1)]);
  expect([logins(), fake.requests.at(-1)?.authorization]).toEqual([1, `token ${INSTALLATION_TOKEN}`]);

  failFirst(fake, /pulls/, [Response.json({ message: 'Bad credentials' }, { status: 401 })]);
  await expect(readPull(api, 1)).rejects.toThrow('401 Bad credentials');
  await readPull(api, 1);
  expect(logins()).toBe(2);
});

test("an App's token is renewed early, and serves on while the API is down", async () => {
  const { fake, github } = await connect({ app: true });
  fake.tokenLife = 10 * 60_000;
  const first = await github.grant();
  fake.interfere = badGateway;
  const asked = fake.requests.length;
  expect(await github.grant()).toEqual(first);
  await eventually(() => fake.requests.length > asked);
  expect(await github.grant()).toEqual(first);
});

test('an App that is not installed is said so', async () => {
  const { fake, github } = await connect({ app: true });
  failFirst(fake, /installation$/, [Response.json({ message: 'Not Found' }, { status: 404 })]);
  await expect(github.grant()).rejects.toThrow('cannot log in as the App of acme/fleet on GitHub: 404');
});
