import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ensureTools } from '../testbed/tools.ts';
import * as k from './harness/objects.ts';
import { createWorld } from './harness/world.ts';

test('the oldest Helm that is accepted does all that Fermata asks of Helm', async () => {
  const w = await createWorld();
  w.env.FERMATA_HELM = (await ensureTools(['oldestHelm'])).oldestHelm;
  await w.plant(k.secret('theirs', { password: 'canary-looked-up' }));
  const group = `${w.ns}.example.com`;
  const seen = {
    about: '{{ .Values.value }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}',
    password: `{{ (lookup \`v1\` \`Secret\` .Release.Namespace \`theirs\`).data | default dict | values | join \`\` | b64dec }}`,
  };
  const state = (value: string) => ({
    files: {
      'charts/app/Chart.yaml':
        'apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: raw, version: 1.0.0, repository: "file://../raw"}]',
      'charts/app/crds/widget.yaml': JSON.stringify(k.widgetCrd(group)),
      'charts/app/templates/seen.yaml': JSON.stringify(k.configMap('seen', seen)),
    },
    releases: [
      w.release('app', [], {
        chart: { path: 'charts/app' },
        values: {
          value,
          raw: { objects: [k.widget(group, 'one'), k.hook(k.configMap('hooked'), 'pre-upgrade')] },
        },
      }),
    ],
  });
  await w.converge(state('one'));
  await w.commit(state('two'));

  const [offline, live] = [await w.fermata('plan', '--base', 'HEAD~1'), await w.fermata('plan', '--live')];
  await w.converge();

  expect(offline.stdout).toContain('one 1 false → two 1 false');
  expect([live.code, live.stdout.includes('canary')]).toEqual([0, false]);
  expect((await w.get('ConfigMap', 'seen')).data).toEqual({
    about: 'two 2 true',
    password: 'canary-looked-up',
  });
  expect((await w.ledger()).releases[`${w.ns}/app`].lookups).toEqual([`Secret/${w.ns}/theirs`]);
  await w.uids('ConfigMap/hooked', `Widget.${group}/one`);
});

test.each([
  ['v4.0.0-rc.1+g99cd196', 'failed'],
  ['v4.0+unreleased+g1234567', 'ok'],
  ['v4.3.0-rc.1', 'ok'],
  ['no version', 'failed'],
])('a helm that calls itself %s is %s', async (version, status) => {
  const w = await createWorld();
  await w.commit({});
  await writeFile(join(w.directory, 'helm'), `#!/bin/sh\necho '${version}'\n`);

  const { checks } = (await w.fermata('doctor', '--output', 'json')).json;

  const refusal = `is ${version}, and Fermata needs Helm 4.0.0 or later`;
  expect(checks[1]).toMatchObject({
    status,
    message: expect.stringContaining(status === 'ok' ? version : refusal),
  });
});
