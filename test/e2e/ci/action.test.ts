import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { CHECKOUT } from '../../../src/forges/github/workflow.ts';
import { WORKFLOW_TOKEN } from '../../forges/github/fake-github.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { createWorld } from '../harness/world.ts';
import { app, onActions, pullEvent, valueIn } from './ci-world.ts';

/** In place of actions/checkout and actions/cache, which would have to be downloaded. */
const standIn = (script: string) =>
  JSON.stringify({
    inputs: { path: {}, key: {} },
    outputs: { 'cache-hit': { value: '${{ steps.step.outputs.hit }}' } },
    runs: {
      using: 'composite',
      steps: [
        {
          id: 'step',
          shell: 'bash',
          run: script,
          env: { FOLDER: '${{ inputs.path }}', KEY: '${{ inputs.key }}' },
        },
      ],
    },
  });

test('act runs the workflow that init writes: the action installs, is cached, plans and rolls out', async () => {
  const tools = await ensureTools(['act', 'helm', 'sops', 'kustomize']);
  const w = await createWorld();
  const ci = await onActions(w);
  const at = (path: string) => join(w.directory, path);

  // The action borrows this checkout's packages and the tests' programs, so that nothing is downloaded.
  for (const part of ['action.yml', 'package-lock.json', 'tsconfig.json', 'infra', 'scripts', 'src'])
    await cp(part, at(`action/${part}`), { recursive: true });
  const deps = `echo installed >> '${at('installs')}' && ln -sfn '${resolve('node_modules')}' node_modules`;
  await writeFile(at('action/package.json'), JSON.stringify({ ...manifest, scripts: { deps } }));
  const scripts = {
    checkout: 'cp -a "$CLONE/." .',
    'cache/restore': `if [ -d "${w.directory}/$KEY" ]; then cp -a "${w.directory}/$KEY" "$FOLDER"; echo hit=true >> "$GITHUB_OUTPUT"; fi`,
    'cache/save': `cp -a "$FOLDER" "${w.directory}/$KEY"`,
  };
  for (const [name, script] of Object.entries(scripts)) {
    await mkdir(at(name), { recursive: true });
    await writeFile(at(`${name}/action.yml`), standIn(script));
  }
  const [, cacheRef] = /actions\/cache\/restore@(\w+)/.exec(await readFile('action.yml', 'utf8')) ?? [];

  await w.commit(app(w, 'old'));
  await w.fermata('init', '--ci', 'github', '--from', 'acme/fermata@v1');
  const main = await w.repo.commit();
  await ci.remote.push();

  async function act(event: string, payload: object, commit: string, programs = {}) {
    const { dir } = await ci.checkOut(commit);
    await writeFile(at('event.json'), JSON.stringify(payload));
    const variables = {
      GITHUB_API_URL: ci.variables.GITHUB_API_URL,
      GITHUB_REPOSITORY: 'acme/fleet',
      CLONE: dir,
      ...programs,
    };
    const { exitCode, all } = await execa(
      tools.act,
      [
        [event, '--eventpath', at('event.json'), '--platform', 'ubuntu-latest=-self-hosted'],
        [
          '--no-cache-server',
          '--container-daemon-socket',
          '-',
          '--action-offline-mode',
          '--no-skip-checkout',
        ],
        ['--local-repository', `acme/fermata@v1=${at('action')}`],
        ['--local-repository', `${CHECKOUT.split(' ')[0]}=${at('checkout')}`],
        ['--local-repository', `actions/cache@${cacheRef}=${at('cache')}`],
        ['--secret', `GITHUB_TOKEN=${WORKFLOW_TOKEN}`],
        ['--secret', `KUBECONFIG=${await readFile(at('kubeconfig'), 'utf8')}`],
        Object.entries(variables).flatMap(([name, value]) => ['--env', `${name}=${value}`]),
      ].flat(),
      {
        cwd: dir,
        env: {
          PATH: process.env.PATH,
          HOME: w.directory,
          ACT_DISABLE_VERSION_CHECK: '1',
          npm_config_offline: 'true',
        },
        extendEnv: false,
        reject: false,
        all: true,
      },
    );
    expect(exitCode, all).toBe(0);
    return all;
  }

  const hostile = `"; touch ${at('pwned')}; '$(touch ${at('pwned')})' \`touch ${at('pwned')}\``;
  const head = await ci.propose('refs/pull/1/head', () => w.commit(app(w, 'new')));
  ci.github.pulls.set(1, { head });
  const programs = { FERMATA_HELM: tools.helm, FERMATA_SOPS: tools.sops, FERMATA_KUSTOMIZE: tools.kustomize };
  await act('pull_request', pullEvent(head, { title: hostile, branch: hostile }), head, programs);
  expect(ci.github.comments).toMatchObject([{ body: expect.stringContaining('old → new') }]);
  expect([w.proxy.requests, existsSync(at('pwned'))]).toEqual([[], false]);

  // Now helm comes from the cache too.
  expect(await act('push', ci.pushEvent(main), main)).toMatch(/Summary - ### \w{7}: Up to date on 1 cluster/);
  expect([await valueIn(w), ci.statusesOf(main).at(-1)]).toEqual(['old', 'success: Up to date on 1 cluster']);
  expect(await readFile(at('installs'), 'utf8')).toBe('installed\n');
}, 300_000);
