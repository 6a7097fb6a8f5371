import { expect, test } from 'vitest';
import { readSettings } from '../../src/hub/settings.ts';

const read = (env: object) => readSettings({ FERMATA_REPO_URL: 'https://github.com/acme/fleet.git', ...env });

test.each([
  [{}, { repoPath: '', branch: 'main', repoName: 'acme/fleet', sweepInterval: 600_000 }],
  [
    { FERMATA_BRANCH: '', FERMATA_SWEEP_INTERVAL: '' },
    { branch: 'main', sweepInterval: 600_000 },
  ],
  [
    { FERMATA_BRANCH: 'refs/heads/env/prod', FERMATA_SWEEP_INTERVAL: '1h30m' },
    { branch: 'env/prod', sweepInterval: 5_400_000 },
  ],
  [{ FERMATA_REPO_URL: 'https://git.example.com/scm/acme/fleet.js/' }, { repoName: 'acme/fleet.js' }],
  [{ FERMATA_REPO_URL: 'https://git.example.com/fleet.git' }, { repoName: undefined }],
  [{ FERMATA_REPO_URL: '/srv/acme/fleet' }, { repoName: undefined }],
  [{ FERMATA_GITHUB_REPO: 'other/name' }, { repoName: 'other/name' }],
  // The webhook function has the App's id and not its key.
  [{ FERMATA_GITHUB_APP_ID: '7' }, { repoName: 'acme/fleet' }],
])('%j', (env, settings) => {
  expect(read(env)).toMatchObject(settings);
});

test.each([
  [{ FERMATA_REPO_URL: '' }, 'FERMATA_REPO_URL is not set'],
  [{ FERMATA_GITHUB_REPO: 'fleet' }, 'FERMATA_GITHUB_REPO does not name a repository'],
  [{ FERMATA_SWEEP_INTERVAL: '10' }, 'FERMATA_SWEEP_INTERVAL is not a duration'],
  [{ FERMATA_SWEEP_INTERVAL: '0s' }, 'FERMATA_SWEEP_INTERVAL is not a duration'],
])('%j is refused', (env, message) => {
  expect(() => read(env)).toThrow(message);
});
