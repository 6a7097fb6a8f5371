import { expect, test } from 'vitest';
import { checkForge } from '../../../src/doctor/forge.ts';
import { TOKEN } from './fake-github.ts';
import { interceptGitHub } from './intercept.ts';

const ORIGIN = 'https://github.com/acme/fleet.git';
const check = (env: object) => checkForge({ ...env }, ORIGIN, new AbortController().signal);

test.each([
  ['has all', {}, 'ok', 'as fermata[bot], with every permission'],
  ['lacks some', { issues: undefined, checks: 'read' }, 'failed', 'who lacks Issues (write), Checks (write)'],
])('an App that %s', async (_, permissions, status, message) => {
  const github = interceptGitHub('https://api.github.com');
  Object.assign(github.permissions, permissions);
  expect(await check(github.installApp())).toMatchObject({
    status,
    message: expect.stringContaining(message),
  });
  expect(github.writes()).toEqual([]);
});

test.each([
  ['classic, with repo', { scopes: 'gist, repo' }, 'ok', 'acme/fleet, as fleet-bot, with every permission'],
  ['classic, for public repositories only', { scopes: 'public_repo' }, 'failed', 'lacks the scope repo'],
  ['of an account that may only read', { scopes: 'repo', push: false }, 'failed', 'lacks write access'],
  ['fine-grained', {}, 'ok', 'GitHub does not tell'],
  ['fine-grained, without Issues', { refused: 'issues' }, 'failed', 'lacks Issues'],
  ['for another repository', { isHidden: true }, 'failed', '404'],
  ['revoked', { token: 'revoked' }, 'failed', '401 Bad credentials'],
])('a token that is %s', async (_, given: any, status, message) => {
  const { scopes, push = true, refused, isHidden, token = TOKEN } = given;
  const github = interceptGitHub('https://api.github.com');
  github.interfere = (line) => {
    if (!line.startsWith('GET /repos/')) return undefined;
    if (isHidden) return Response.json({ message: 'Not Found' }, { status: 404 });
    if (line.endsWith(`/${refused}`)) return Response.json({ message: 'Not accessible' }, { status: 403 });
    if (!line.endsWith('/fleet')) return Response.json([]);
    return Response.json(
      { private: true, permissions: { push } },
      { headers: scopes && { 'x-oauth-scopes': scopes } },
    );
  };
  expect(await check({ FERMATA_GITHUB_TOKEN: token })).toMatchObject({
    status,
    message: expect.stringContaining(message),
  });
  expect(github.writes()).toEqual([]);
});

test('half an App is a failure with its fix', async () => {
  expect(await check({ FERMATA_GITHUB_APP_ID: '7' })).toMatchObject({
    status: 'failed',
    fix: expect.stringContaining('both'),
  });
});
