import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { CHART, encrypted, importing, scratchFolder } from './harness.ts';
import { toolsEnv } from './tools-env.ts';

test("the final values are those that helmfile's own run gives Helm", async () => {
  const result = await importing('helmfile', {
    ...CHART,
    'charts/app/templates/values.yaml':
      'kind: Values\napiVersion: v1\nmetadata: {name: {{ .Release.Name }}}\nvalues: {{ toJson .Values }}\n',
    'environments.yaml':
      'environments:\n  test:\n    values: [{size: 1, extra: false}]\n  prod:\n    kubeContext: arn:aws:eks:eu-west-1:000000000000:cluster/live\n    values: [{size: 3, extra: true}]\n',
    'helmfile.yaml.gotmpl': `bases: [environments.yaml]
---
helmfiles:
  - {path: base/helmfile.yaml.gotmpl, values: [{size: {{ .Values.size }}}]}
releases:
  - name: web
    namespace: shop
    chart: ./charts/app
    needs: [cache]
    missingFileHandler: Warn
    values: [web.yaml, gone.yaml, web.yaml.gotmpl, {inline: "yes", size: {{ .Values.size }}}]
    set:
      - {name: "hosts[1].name", value: "a,b"}
      - {name: numbers, values: [1, "02"]}
      - {name: flag, value: "true"}
      - {name: text, file: note.txt}
    setString: [{name: tag, value: "1"}]
  - {name: cache, namespace: shop, chart: ./charts/app}
  - {name: extra, namespace: shop, chart: ./charts/app, installed: {{ .Values.extra }}}
`,
    'base/helmfile.yaml.gotmpl':
      'releases:\n  - {name: db, namespace: data, chart: ../charts/app, values: [{size: {{ .Values.size }}}]}\n',
    'web.yaml': '# Both hosts.\nhosts: [{name: one}, {name: two, tls: on}]\nmode: 0644\n',
    'web.yaml.gotmpl': 'env: {{ .Environment.Name }}\nbare: {a: yes, quoted: "yes", day: 2024-01-01}\n',
    'note.txt': 'a note\n',
  });
  expect([result.code, result.problems]).toEqual([0, []]);
  expect(await result.text('clusters/live.yaml')).toContain(
    'context: arn:aws:eks:eu-west-1:000000000000:cluster/live',
  );

  const env = await toolsEnv(result.folder);
  for (const [environment, cluster] of [
    ['test', 'test'],
    ['prod', 'live'],
  ]) {
    const options = {
      cwd: join(result.folder, 'old'),
      env: { HOME: env.HOME, PATH: `${dirname(env.FERMATA_HELM)}:${process.env.PATH}` },
      extendEnv: false,
    };
    const { stdout } = await execa(
      env.FERMATA_HELMFILE,
      ['--environment', environment, 'template', '--skip-deps'],
      options,
    );
    const given = [...stdout.matchAll(/\{name: (\w+)\}\nvalues: (.*)/g)].map(([, name, values]) => [
      name,
      JSON.parse(values),
    ]);
    const { releases } = await result.on(cluster);
    expect(Object.fromEntries(Object.values(releases).map(({ name, values }) => [name, values]))).toEqual(
      Object.fromEntries(given),
    );
    expect(releases['shop/web'].needs).toEqual(['data/db', 'shop/cache']);
  }
  expect(result.statuses).toContain('test shop/extra unused');
});

test('charts come from their repositories, with nothing downloaded and no password written', async () => {
  const result = await importing('helmfile', {
    'helmfile.d/10-all.yaml': `repositories:
  - {name: acme, url: "https://charts.example.com", username: robot, password: hunter2}
  - {name: reg, url: registry.example.com/charts, oci: true}
releases:
  - {name: a, namespace: x, chart: acme/a, version: 1.10}
  - {name: b, namespace: x, chart: reg/b, version: 2.0.0}
  - {name: c, namespace: x, chart: "oci://registry.example.com/more/c", version: 3.0.0}
`,
  });
  const { releases } = await result.on('default');
  expect(Object.values(releases).map(({ chart }) => `${chart.repo} ${chart.name} ${chart.version}`)).toEqual([
    'https://charts.example.com a 1.10',
    'oci://registry.example.com/charts b 2.0.0',
    'oci://registry.example.com/more c 3.0.0',
  ]);
  for (const path of result.paths) expect(await result.text(path)).not.toContain('hunter2');
});

test("a release's secrets are copied; an environment's are not decrypted, and no hook runs", async () => {
  const [secrets, marker] = [await encrypted('password: hunter2\n'), join(await scratchFolder(), 'ran')];
  const result = await importing('helmfile', {
    ...CHART,
    'secrets.yaml': secrets,
    'helmfile.yaml.gotmpl': `environments:
  prod: {secrets: [secrets.yaml]}
---
releases:
  - {name: own, namespace: x, chart: ./charts/app, values: [{a: 1}], secrets: [secrets.yaml], set: [{name: b, value: 2}]}
  - {name: templated, namespace: x, chart: ./charts/app, values: [{hash: {{ .Values.password | sha256sum | quote }}}]}
  - {name: vault, namespace: x, chart: ./charts/app, values: [{token: "ref+echo://token"}]}
  - name: hooked
    namespace: x
    chart: ./charts/app
    hooks: [{events: [prepare], command: touch, args: [${marker}]}]
`,
  });
  expect(result.problems).toEqual([
    "helmfile.yaml.gotmpl:6: x/templated is not converted: it uses the environment's secrets in a template",
    'helmfile.yaml.gotmpl:7: x/vault is not converted: its values fetch a secret with ref+',
    'helmfile.yaml.gotmpl:8: the hooks of hooked run commands, which Fermata does not',
  ]);
  expect((await result.on('prod')).releases['x/own']).toMatchObject({
    encrypted: [secrets],
    values: { a: 1, b: 2 },
    overrides: { b: 2 },
  });
  expect(existsSync(marker)).toBe(false);
  expect(await readFile(join(result.folder, 'old/helmfile.yaml.gotmpl'), 'utf8')).toContain('[prepare]');
});

test('a release that helmfile cannot evaluate does not take the others with it', async () => {
  const result = await importing('helmfile', {
    ...CHART,
    'helmfile.yaml':
      'releases:\n  - {name: good, namespace: x, chart: ./charts/app}\n  - {name: bad, namespace: x, chart: ./charts/app, values: [gone.yaml]}\n',
  });
  expect([result.code, result.statuses]).toEqual([1, ['default x/bad reported', 'default x/good converted']]);
  expect(result.problems).toEqual([expect.stringContaining('gone.yaml')]);
});

test('the files of helmfile.d keep their own values, their paths and their order', async () => {
  const names = ['a', 'b', 'c', 'd'];
  const files = names.flatMap((name, at) => [
    [
      `helmfile.d/${at}0-${name}.yaml`,
      `releases: [{name: ${name}, namespace: x, chart: ../charts/app, values: [../${name}.yaml, {own: ${name}}]}]`,
    ],
    [`${name}.yaml`, `file: ${name}`],
  ]);
  const { releases } = await (
    await importing('helmfile', { ...CHART, ...Object.fromEntries(files) })
  ).on('default');
  expect(Object.values(releases).map(({ values, needs }) => [values, needs])).toEqual(
    names.map((name, at) => [{ file: name, own: name }, at > 0 ? [`x/${names[at - 1]}`] : []]),
  );
});

test("a condition on an environment's secret is reported, whatever its type", async () => {
  const release = (name: string) =>
    `  - {name: ${name}, namespace: x, chart: ./charts/app, values: [${name}.gotmpl]}`;
  const result = await importing('helmfile', {
    ...CHART,
    'secrets.yaml': await encrypted('debug: false\nmode: ha\nport: 1\n'),
    'helmfile.yaml': [
      'environments: {prod: {secrets: [secrets.yaml], values: [{size: 1}]}}',
      '---',
      'releases:',
      ...['flag', 'plain', 'text'].map(release),
    ].join('\n'),
    'flag.gotmpl': 'a: {{ if .Values.debug }}1{{ else }}2{{ end }}',
    'text.gotmpl': 'a: {{ if eq .Values.mode "ha" }}3{{ else }}1{{ end }}',
    'plain.gotmpl': 'a: {{ if .Values.size }}1{{ end }}',
  });
  expect(result.statuses).toEqual(['prod x/flag reported', 'prod x/plain converted', 'prod x/text reported']);
});
