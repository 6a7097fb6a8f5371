import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startChartRepository } from '../charts/chart-repository.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { withSops } from './harness/sops.ts';
import { createWorld, documents, MODES } from './harness/world.ts';

const DATA_ONLY = ['--encrypted-regex', '^(data|stringData)$'];

describe.each(MODES)('secrets, in %s mode', (mode) => {
  test('SOPS values and config are decrypted, substituted after that, and feed one revision', async () => {
    const w = await createWorld(mode);
    const encrypt = await withSops(w);
    const state = async (n: string) => ({
      cluster: { vars: { domain: 'example.com' } },
      files: {
        'values/app.yaml': await encrypt(
          `# a comment\nurl: "https://${n}@\${cluster.vars.domain}"\nport: 5432\n`,
        ),
        'config/named.yaml': await encrypt(
          documents(k.secret('named', { token: `named-${n}` })),
          ...DATA_ONLY,
        ),
        'config/sealed.yaml': await encrypt(documents(k.secret('sealed', { token: `sealed-${n}` }))),
      },
      profiles: { secrets: { config: [w.entry('named'), w.entry('sealed')] } },
      releases: [
        w.release(
          'app',
          [
            k.configMap('seen', {
              all: '{{ .Values.url }} {{ add1 .Values.port }} {{ .Values.named }} {{ .Values.sealed }}',
            }),
          ],
          {
            valuesFiles: ['values/app.yaml'],
            valuesFrom: ['named', 'sealed'].map((name) => ({
              kind: 'Secret',
              name,
              key: 'token',
              targetPath: name,
            })),
          },
        ),
      ],
    });
    await w.converge(await state('one'));
    await w.converge(await state('two'));
    expect((await w.get('ConfigMap', 'seen')).data.all).toBe(
      'https://two@example.com 5433 named-two sealed-two',
    );

    await w.converge(await state('two'));
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  });

  test('a canary appears in no output, log, argument list, ledger, history or file', async () => {
    const w = await createWorld(mode);
    const encrypt = await withSops(w);
    const canaries = {
      sops: 'canary-in-sops-7f3a',
      from: 'canary-in-values-from-91bc',
      login: 'canary-in-login-44de',
      typed: '8675309421',
      substituted: 'canary-after-substitution-5e1f',
      lookup: 'canary-by-lookup-20ad',
      listed: 'canary-by-listing-c4c4',
      inMap: 'canary-in-a-config-map-77b0',
    };
    const registry = await startChartRepository({ auth: { username: 'robot', password: canaries.login } });
    onTestFinished(() => registry.close());
    await w.commit({});
    await registry.publish(join(w.repo.dir, 'charts/raw'));
    await mkdir(join(w.directory, 'secrets'));
    await writeFile(join(w.directory, 'secrets/login'), `robot:${canaries.login}`);
    await w.plant(
      k.secret('from', { 'values.yaml': `from: ${canaries.from}` }),
      k.secret('unrelated', { password: canaries.lookup }),
      k.secret('one-of-many', { password: canaries.listed }),
      k.secret('broken', { 'values.yaml': `a: [${canaries.from}` }),
    );

    const fed = (name: string, objects: (object | string)[], more?: object) =>
      w.release(name, objects, {
        valuesFiles: ['values/secret.yaml'],
        valuesFrom: [{ kind: 'Secret', name: 'from' }],
        ...more,
      });
    const mistyped = (name: string) =>
      `{apiVersion: v1, kind: Secret, metadata: {name: ${name}}, stringData: {pin: {{ .Values.typed | int64 }} }}`;
    const lookedUp = '(lookup `v1` `Secret` .Release.Namespace `unrelated`).data.password | b64dec';
    const inEnv = k.configMap('fine', {
      url: 'x://{{ .Values.nested.sops }}',
      found: `{{ ${lookedUp} }}`,
      encoded: '{{ print `user:` .Values.from | b64enc }}',
    });
    await w.commit({
      fleet: { registries: [{ url: registry.url, secret: 'login', plainHttp: true }] },
      files: {
        'values/secret.yaml': await encrypt(
          `typed: ${canaries.typed}\nnested: {sops: ${canaries.sops}}\nurl: canary-\${cluster.vars.when}-substitution-5e1f`,
        ),
        'config/map.yaml': await encrypt(
          documents(k.configMap('map', { 'values.yaml': `a: b\ninMap: ${canaries.inMap}` })),
          ...DATA_ONLY,
        ),
        'config/typed.yaml': await encrypt(
          documents(k.secret('typed', { pin: Number(canaries.typed) })),
          ...DATA_ONLY,
        ),
      },
      cluster: { vars: { when: 'after' } },
      profiles: { config: { config: [w.entry('typed')] }, map: { config: [w.entry('map')] } },
      releases: [
        fed('fine', [inEnv], { chart: { repo: registry.url, name: 'raw', version: '1.0.0' } }),
        fed('quoting', [
          '{{ fail (printf "%s %s %v" .Values.nested.sops (b64enc .Values.from) .Values.typed) }}',
        ]),
        fed('substituted', ['{{ fail .Values.url }}']),
        fed('mapped', ['{{ fail .Values.inMap }}'], { valuesFrom: [{ kind: 'ConfigMap', name: 'map' }] }),
        w.release('looking', [`{{ fail (${lookedUp}) }}`]),
        w.release('listing', ['{{ fail (lookup "v1" "Secret" .Release.Namespace "" | toJson) }}']),
        w.release('refused', [k.service('refused', { type: `{{ ${lookedUp} }}` })]),
        fed('invalid', [k.service('invalid', { type: '{{ .Values.nested.sops }}' })]),
        fed('checked', [mistyped('checked')]),
        fed('unchecked', [mistyped('unchecked')], { skipChecks: true }),
        fed('unreadable', [], { valuesFrom: [{ kind: 'Secret', name: 'broken' }] }),
      ],
    });

    const applied = await w.apply();
    expect(
      ['fine', 'quoting', 'invalid', 'checked', 'unchecked', 'unreadable', 'typed'].map(
        (name) => applied.item(name).state,
      ),
    ).toEqual(['ready', 'failed', 'blocked', 'blocked', 'failed', 'failed', 'blocked']);
    for (const name of ['substituted', 'mapped', 'looking', 'listing', 'refused'])
      expect(applied.item(name).reason).toContain('[redacted]');
    await one.patch('ConfigMap', w.ns, 'fine', { data: { url: 'drifted' } });
    const commands = [
      ['status'],
      ['render', '--cluster', 'one'],
      ['plan', '--base', 'HEAD~1'],
      ['plan', '--live'],
      ['sweep', '--dry-run'],
    ];
    const seen = [
      applied.output,
      JSON.stringify(await w.ledger()),
      (await one.helmHistory(w.ns, 'unchecked')).map(({ description }) => description).join(),
    ];
    for (const command of commands)
      seen.push(await w.fermata(...command).then(({ stdout, stderr }) => stdout + stderr));
    seen.push((await w.serve()).process.output());
    for (const entry of await readdir(w.directory, { recursive: true, withFileTypes: true })) {
      if (!entry.isFile() || entry.parentPath.endsWith('secrets')) continue;
      const bytes = await readFile(join(entry.parentPath, entry.name));
      seen.push((bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes).toString('latin1'));
    }

    const forms = Object.values(canaries).flatMap((canary) => [
      canary,
      ...[0, 1, 2].map((skip) => btoa(canary.slice(skip)).slice(0, -4)),
    ]);
    expect(seen.join('\n')).toContain('[redacted]');
    expect([...forms, '8.675309421e+09'].filter((form) => seen.some((text) => text.includes(form)))).toEqual(
      [],
    );
  });
});

test('a tampered file or a missing key holds what needs it, and changes nothing', async () => {
  const w = await createWorld();
  const encrypt = await withSops(w);
  const state = (values: string, config: string) => ({
    files: { 'values/app.yaml': values, 'config/c.yaml': config },
    profiles: { config: { config: [w.entry('c')] } },
    releases: [w.release('app', [k.configMap('app')], { valuesFiles: ['values/app.yaml'] })],
  });
  const [values, config] = [
    await encrypt('a: first\nb: second\n'),
    await encrypt(documents(k.secret('s', { a: 'x' })), ...DATA_ONLY),
  ];
  await w.converge(state(values, config));
  w.proxy.clear();

  const tampered = await w.apply(
    state(values.replace(/^b: .*\n/m, ''), config.replace(/name: s\b|"name": "s"/, 'name: other')),
  );
  for (const name of ['app', 'c'])
    expect(tampered.item(name)).toMatchObject({
      state: 'held',
      reason: expect.stringContaining('changed after it was encrypted'),
    });

  await w.commit(state(await encrypt('a: new\n'), config));
  const keyless = w.resultOf(
    await w.start(['apply', '--output', 'json'], { SOPS_AGE_KEY_FILE: undefined }).done,
  );
  expect(keyless.item('app').reason).toMatch(/no key.*SOPS_AGE_KEY/);
  const programless = w.resultOf(
    await w.start(['apply', '--output', 'json'], { FERMATA_SOPS: '/nowhere/sops' }).done,
  );
  expect(programless.item('app').reason).toMatch(/Install sops/);
  expect(w.writes()).toEqual([]);
});

test("a harmless value in a Secret hides neither Fermata's own words nor the names of objects", async () => {
  const w = await createWorld();
  const login = k.secret('login', { user: 'grafana', word: 'ready', kind: 'Deployment', verb: 'matches' });
  const { item } = await w.apply({
    releases: [
      w.release('grafana', [login, k.gated(k.deployment('grafana'), 'never')], { timeout: '1s' }),
      w.release('refused', [
        k.secret('other', { user: 'grafana' }),
        k.service('grafana-web', { type: 'grafana' }),
      ]),
      w.release('patched', [k.secret('third', { verb: 'matches' })], {
        patches: [{ target: 'Service/grafana', patch: [{ op: 'remove', path: '/a' }] }],
      }),
    ],
  });
  expect(item('grafana').reason).toContain(`Deployment/${w.ns}/grafana is not ready`);
  expect(item('refused').reason).toContain(`Service/${w.ns}/grafana-web is invalid: spec.type`);
  expect(item('patched').reason).toContain('the patch for Service/grafana matches nothing');
});
