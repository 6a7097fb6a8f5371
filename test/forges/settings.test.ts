import { expect, test } from 'vitest';
import { readLogin } from '../../src/forges/login.ts';
import { markerOf, planCheckName } from '../../src/forges/names.ts';
import { openForge } from '../../src/forges/open-forge.ts';
import { apiUrlOf, readHostedRepo } from '../../src/forges/settings.ts';
import { readSettings } from '../../src/hub/settings.ts';
import { FakeGitHub } from './github/fake-github.ts';

const APP = new FakeGitHub().installApp();
const TOKEN = { FERMATA_GITHUB_TOKEN: 'secret-token' };
function read(variables: object) {
  const env = { FERMATA_REPO_URL: 'https://github.com/acme/fleet.git', ...variables };
  return openForge(env, readSettings(env));
}

test.each([
  ['https://github.com/acme/fleet.git', undefined, 'https://api.github.com'],
  ['https://acme.ghe.com/acme/fleet', undefined, 'https://api.acme.ghe.com'],
  ['https://me:pw@git.example.com:8443/acme/fleet.git', undefined, 'https://git.example.com:8443/api/v3'],
  ['https://github.com.example.com/acme/fleet.git', undefined, 'https://github.com.example.com/api/v3'],
  [
    'https://github.com/acme/fleet.git',
    'https://proxy.example.com/github/',
    'https://proxy.example.com/github',
  ],
])('the API of %s, given %s, is at %s', (url, named, apiUrl) => {
  const env = { FERMATA_GITHUB_API_URL: named };
  const repo = readHostedRepo(env, url);
  expect([apiUrlOf(env, repo), repo.repoName]).toEqual([apiUrl, 'acme/fleet']);
});

test.each([
  ['github', 'git@github.com:acme/fleet.git', undefined, 'https://api.github.com', 'acme/fleet'],
  ['GitLab ', 'https://gitlab.com/acme/a/fleet.git', undefined, 'https://gitlab.com/api/v4', 'acme/a/fleet'],
  ['gitlab', 'git@git.example:acme/a/fleet.git', undefined, 'https://git.example/api/v4', 'acme/a/fleet'],
  [
    'gitlab',
    'https://a.example/lab/acme/fleet',
    'https://a.example/lab/api/v4/',
    'https://a.example/lab/api/v4',
    'acme/fleet',
  ],
  ['gitea', 'http://a.example:3000/acme/fleet.git/', undefined, 'http://a.example:3000/api/v1', 'acme/fleet'],
  ['gitea', 'https://a.example/tea/acme/fleet.git', undefined, 'https://a.example/tea/api/v1', 'acme/fleet'],
])('on %s, the API of %s, given %s, is at %s', (forge, url, named, apiUrl, name) => {
  const env = { FERMATA_FORGE: forge, FERMATA_FORGE_API_URL: named };
  const repo = readHostedRepo(env, url);
  expect([apiUrlOf(env, repo), repo.repoName]).toEqual([apiUrl, name]);
});

test("GitHub's credentials and addresses are used on no other forge", () => {
  const github = {
    ...APP,
    ...TOKEN,
    FERMATA_GITHUB_REPO: 'a/b',
    FERMATA_GITHUB_API_URL: 'https://api.github.com',
  };
  const env = { ...github, FERMATA_FORGE: 'gitea' };
  const repo = readHostedRepo(env, 'https://a.example/acme/fleet.git');
  expect([readLogin(env), repo.repoName, apiUrlOf(env, repo)]).toEqual([
    undefined,
    'acme/fleet',
    'https://a.example/api/v1',
  ]);
});

test.each([
  ['nothing', {}, undefined],
  ['empty variables', { FERMATA_GITHUB_TOKEN: '', FERMATA_GITHUB_APP_ID: '' }, undefined],
  ['a token from a file', { FERMATA_GITHUB_TOKEN: 'secret-token\n' }, 'secret-token'],
  ['both tokens', { ...TOKEN, FERMATA_FORGE_TOKEN: 'another' }, 'another'],
  ['an App', APP, 'app'],
  [
    'a key on one line',
    { ...APP, FERMATA_GITHUB_PRIVATE_KEY: APP.FERMATA_GITHUB_PRIVATE_KEY.replaceAll('\n', '\\n') },
    'app',
  ],
])('credentials: %s', (_, env, type) => {
  const login = readLogin(env);
  expect(typeof login === 'object' ? 'app' : login).toBe(type);
});

test.each([
  ['an id without a key', { FERMATA_GITHUB_APP_ID: '7' }, 'FERMATA_GITHUB_PRIVATE_KEY is not set'],
  ['a key without an id', { ...APP, FERMATA_GITHUB_APP_ID: undefined }, 'FERMATA_GITHUB_APP_ID is not set'],
  [
    'a path for a key',
    { ...APP, FERMATA_GITHUB_PRIVATE_KEY: 'app.pem' },
    'FERMATA_GITHUB_PRIVATE_KEY is not a private key',
  ],
  ['both kinds', { ...APP, ...TOKEN }, 'both FERMATA_GITHUB_TOKEN and a GitHub App are set'],
  ['two lines for a token', { FERMATA_GITHUB_TOKEN: 'secret\ntoken' }, 'FERMATA_GITHUB_TOKEN is not a token'],
  [
    'no repository',
    { ...TOKEN, FERMATA_REPO_URL: 'https://git.example.com/fleet' },
    'does not end in owner/name',
  ],
  [
    'a folder',
    { ...TOKEN, FERMATA_REPO_URL: '/srv/fleet', FERMATA_GITHUB_REPO: 'a/b' },
    'does not say where GitHub is',
  ],
  ['an unknown forge', { FERMATA_FORGE: 'forgejo' }, 'FERMATA_FORGE names no forge'],
  ['a bare host', { ...TOKEN, FERMATA_GITHUB_API_URL: 'api.github.com' }, 'is not an HTTP(S) URL'],
])('%s is refused', (_, env, message) => {
  expect(() => read(env)).toThrow(message);
});

test('hubs for other branches or folders of a repository have names and markers of their own', () => {
  const hubs = [
    { branch: 'main', repoPath: '' },
    { branch: 'main', repoPath: '/deploy/' },
    { branch: 'staging', repoPath: './deploy' },
  ];
  expect(hubs.map(planCheckName)).toEqual([
    'fermata/plan',
    'fermata/plan (deploy)',
    'fermata/plan (staging, deploy)',
  ]);
  expect(new Set(hubs.map((hub) => markerOf('plan', hub))).size).toBe(3);
});
