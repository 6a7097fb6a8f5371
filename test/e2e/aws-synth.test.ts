import { mkdtemp, readdir, readFile, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, inject, onTestFinished, test } from 'vitest';
import { FUNCTIONS, resources } from '../infra/template.ts';
import { ensureTools } from '../testbed/tools.ts';

async function sizeOf(folder: string) {
  const names = await readdir(folder, { recursive: true });
  return (await Promise.all(names.map((name) => stat(join(folder, name))))).reduce(
    (sum, { size }) => sum + size,
    0,
  );
}

test("the app synthesises offline from the real bundles, within Lambda's limits, with no secret and no idle variable", async () => {
  const out = await mkdtemp(join(tmpdir(), 'fermata-synth-'));
  onTestFinished(() => rm(out, { recursive: true }));
  const { helm, sops, kustomize } = await ensureTools(['helm', 'sops', 'kustomize']);
  const secrets = [
    'FERMATA_WEBHOOK_SECRET',
    'FERMATA_STATUS_TOKEN',
    'FERMATA_GITHUB_TOKEN',
    'FERMATA_GITHUB_PRIVATE_KEY',
    'SOPS_AGE_KEY',
  ];
  const env = {
    PATH: process.env.PATH,
    HOME: out,
    CDK_OUTDIR: out,
    FERMATA_HELM: helm,
    FERMATA_SOPS: sops,
    FERMATA_KUSTOMIZE: kustomize,
    FERMATA_ARCHITECTURE: process.arch === 'x64' ? 'amd64' : process.arch,
    FERMATA_REPO_URL: 'https://git.example.com/acme/fleet.git',
    FERMATA_BRANCH: 'live',
    FERMATA_GITHUB_APP_ID: '7',
    ...Object.fromEntries(secrets.map((name) => [name, 'hunter2'])),
  };
  const app = ['--import', 'tsx', 'infra/aws/app.ts', inject('dist'), join(out, 'cache')];
  const { stderr } = await execa(process.execPath, app, { env, extendEnv: false });

  const text = await readFile(join(out, 'fermata.template.json'), 'utf8');
  expect(text + stderr).not.toContain('hunter2');
  for (const name of secrets)
    expect(stderr).toContain(`${name} is not deployed. The hub reads the secret fermata/`);
  // Whatever the CDK had to ask AWS for would be listed here.
  expect(JSON.parse(await readFile(join(out, 'manifest.json'), 'utf8')).missing).toBeUndefined();

  const template = JSON.parse(text);
  const asset = ({ S3Key }: any) => join(out, `asset.${S3Key.replace('.zip', '')}`);
  const layer = asset(resources(template, 'Lambda::LayerVersion')[0].Content);
  expect(await readdir(join(layer, 'bin'))).toEqual(['helm', 'kustomize', 'sops']);
  for (const [name, id] of Object.entries(FUNCTIONS)) {
    const [{ Code, Layers, Environment }] = resources(template, 'Lambda::Function', id);
    expect((await sizeOf(asset(Code))) + (Layers ? await sizeOf(layer) : 0)).toBeLessThan(250 * 1024 ** 2);
    expect(JSON.stringify(Environment.Variables).length).toBeLessThan(4096);

    const code = await readFile(join(asset(Code), 'index.mjs'), 'utf8');
    // Node itself reads TMPDIR.
    const unread = Object.keys(Environment.Variables).filter(
      (key) => !code.includes(key) && key !== 'TMPDIR',
    );
    expect(unread, name).toEqual([]);
  }
});
