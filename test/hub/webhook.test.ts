import { build } from 'esbuild';
import pino from 'pino';
import { expect, test } from 'vitest';
import type { Job } from '../../src/hub/jobs.ts';
import { readSettings } from '../../src/hub/settings.ts';
import { handleWebhook } from '../../src/hub/webhook.ts';
import { SECRET } from '../forges/bed.ts';
import { example, signedRequest } from '../forges/github/examples.ts';

const JSON_TEXT = JSON.stringify({ ...example('pull_request', 'opened'), note: 'café ☕ a+b&c' });
const GOOD = signedRequest('pull_request', JSON_TEXT);
const signedAs = (signature: string | undefined) => ({
  ...GOOD,
  headers: { ...GOOD.headers, 'x-hub-signature-256': signature },
});

test.each([
  ['JSON', GOOD, 202, 1],
  ['a form', signedRequest('pull_request', new URLSearchParams({ payload: JSON_TEXT }).toString()), 202, 1],
  ['an event of no interest', signedRequest('ping', '{}'), 202, 0],
  ['another secret', signedRequest('pull_request', JSON_TEXT, 'other'), 401, 0],
  ['an altered body', { ...GOOD, body: Buffer.from(`${JSON_TEXT} `) }, 401, 0],
  ['no signature', signedAs(undefined), 401, 0],
  ['a short signature', signedAs('sha256=00'), 401, 0],
  ['a signature that is not ASCII', signedAs(`sha256=${'é'.repeat(64)}`), 401, 0],
  ['no body', signedRequest('push', ''), 401, 0],
  ['broken JSON', signedRequest('push', '{"ref":'), 400, 0],
  ['a form without a payload', signedRequest('push', 'a=b'), 400, 0],
  ['a GET', { ...GOOD, method: 'GET' }, 405, 0],
])('a delivery with %s', async (_, request, status, queued) => {
  const jobs: Job[] = [];
  const response = await handleWebhook(request, {
    secret: SECRET,
    log: pino({ enabled: false }),
    settings: readSettings({ FERMATA_REPO_URL: 'https://github.com/acme/fleet.git' }),
    queue: { send: async (sent) => void jobs.push(...sent) },
  });
  expect([response.status, jobs.length]).toEqual([status, queued]);
});

test.each(['src/hub/webhook.ts', 'src/hub/pull/agent-api.ts'])(
  '%s needs no git, Kubernetes or forge client',
  async (entry) => {
    const { metafile } = await build({
      entryPoints: [entry],
      bundle: true,
      platform: 'node',
      format: 'esm',
      write: false,
      metafile: true,
    });
    const heavy =
      /src\/(git\/(?!http-address)|kube\/)|@gitbeaker|isomorphic-git|@kubernetes|@octokit\/(rest|auth-app)/;
    expect(Object.keys(metafile.inputs).filter((path) => heavy.test(path))).toEqual([]);
  },
);
