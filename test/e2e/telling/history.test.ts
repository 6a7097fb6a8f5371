import { expect, test } from 'vitest';
import { eventually } from '../../testbed/eventually.ts';
import { one } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { withSops } from '../harness/sops.ts';
import { createWorld, type World } from '../harness/world.ts';

const history = async (w: World, ...args: string[]) =>
  (await w.fermata('history', ...args, '--output', 'json')).json;
const brief = ({ entries }: any) =>
  entries
    .map(({ id, action, state }: any) =>
      [id.replace(/^(config:config|t\w{8})\/|\.yaml.*/g, ''), action ?? state].join(' '),
    )
    .reverse();
const isOfHistory = ({ path, body }: any) => `${path} ${body}`.includes('history-t');

test('it has installs, upgrades, failures, repairs, holds and uninstalls, each with its commit, and no secret', async () => {
  const w = await createWorld();
  const encrypt = await withSops(w);
  const files = { 'values/app.yaml': await encrypt('password: hunter2-hunter2\n') };
  const app = (colour: string, ...more: object[]) =>
    w.release('app', [k.configMap('app', { colour, word: '{{ .Values.password }}' }), ...more], {
      valuesFiles: ['values/app.yaml'],
    });
  const config = { files, config: [w.entry('settings')], manifests: { settings: [k.configMap('settings')] } };
  const old = w.release('old', [k.configMap('old')]);
  const commits: string[] = [];
  const apply = async (state: object) => {
    commits.push(await w.commit({ ...config, ...state }));
    await w.apply();
  };

  await apply({ releases: [app('blue'), old] });
  await apply({ releases: [app('green'), old] });
  await one.patch('ConfigMap', w.ns, 'app', { data: { colour: 'red' } });
  await w.sweep();
  await apply({ releases: [app('green', k.service('bad', { type: '{{ .Values.password }}' })), old] });
  await apply({ releases: [app('green')], fleet: { maxUninstalls: 0 } });
  w.proxy.clear();
  await w.sweep();
  expect(w.proxy.requests.filter(isOfHistory)).toEqual([]);
  await apply({ releases: [app('green')] });

  const [all, ofApp, ofOld] = await Promise.all([
    history(w),
    history(w, `${w.ns}/app`),
    history(w, `${w.ns}/old`),
  ]);
  expect(brief(all)).toHaveLength(9);
  expect(brief(await history(w, 'config/settings.yaml'))).toEqual(['settings apply']);
  expect(brief(ofApp)).toEqual(['app install', 'app upgrade', 'app repair', 'app blocked', 'app ready']);
  expect(ofApp.entries.map(({ commit }: any) => commits.indexOf(commit))).toEqual([3, 2, 1, 1, 0]);
  expect(ofApp.entries.slice(2, 4)).toMatchObject([
    { details: [expect.stringMatching(/app: changed at data.colour \(by .*\); repaired/)] },
    {
      type: 'release',
      cluster: 'one',
      revision: 2,
      details: [`changes ConfigMap/${w.ns}/app at data.colour`],
    },
  ]);
  expect(ofOld.entries.slice(0, 2)).toMatchObject([
    { action: 'uninstall', commit: commits[4], details: [`deletes ConfigMap/${w.ns}/old`] },
    { state: 'held', commit: commits[3], reason: expect.stringContaining('approvedUninstalls') },
  ]);
  expect(JSON.stringify(all)).not.toContain('hunter2');
  expect(JSON.stringify(await w.ledger())).not.toMatch(/\/old|data.colour/);

  const [text, future, typo, ...badTimes] = await Promise.all([
    w.fermata('history', '--limit', '1', '--since', '7d'),
    w.fermata('history', '--since', '2999-01-01'),
    w.fermata('history', `${w.ns}/apq`),
    w.fermata('history', '--since', 'yesterday'),
    w.fermata('history', '--since', '2026-02-30'),
  ]);
  const subject = await w.repo.git('log', '-1', '--format=%h %s', '--abbrev=7');
  expect(text.stdout).toMatch(
    new RegExp(`UTC +one +${w.ns}/old +uninstalled +raw 1.0.0 +${subject}\\n[^]*Left out: 8 older entries`),
  );
  expect(future.stdout).toContain('Nothing is recorded for that time');
  expect([typo.code, typo.stderr]).toEqual([2, expect.stringContaining(`${w.ns}/app`)]);
  for (const { code, stderr } of badTimes)
    expect([code, stderr]).toEqual([2, expect.stringContaining('12h, 7d')]);
});

test('a history that is refused or damaged fails no pass, and what a killed pass did is not lost', async () => {
  const w = await createWorld();
  const apps = (colour: string, ...names: string[]) => ({
    releases: names.map((name) => w.release(name, [k.configMap(name, { colour })])),
  });

  const allow = w.proxy.intercept((request) => (isOfHistory(request) ? { status: 403 } : undefined));
  expect((await w.converge(apps('red', 'app'))).output).toContain(
    "warning: the cluster's history was not written",
  );
  allow();

  const data = { history: btoa('damaged') };
  await one.apply({
    ...k.object('v1', 'Secret', `history-${w.ns}`, { metadata: { namespace: 'fermata-system' } }),
    type: 'fermata/history',
    data,
  });
  expect(await w.fermata('history')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('history is damaged'),
  });
  await w.converge(apps('green', 'app', 'old'));

  const commit = await w.commit(apps('blue', 'app'));
  const proceed = w.proxy.intercept((request) => (isOfHistory(request) ? 'hang' : undefined));
  const running = await w.begin();
  await eventually(
    () => running.output().includes('old: uninstalled') && running.output().includes('app: upgraded'),
  );
  running.kill();
  await running.done;
  proceed();
  await w.expireLease();
  await w.converge();

  const found = await history(w);
  expect(brief(found).slice(2).sort()).toEqual(['app upgrade', 'old removed']);
  expect(found.entries[0]).toMatchObject({ commit, details: [expect.stringContaining('killed')] });
});
