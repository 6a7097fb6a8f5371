import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchFolder } from '../preview/planning.ts';
import { createRepo, isolatedGitEnv } from '../testbed/git-repo.ts';
import { ensureTools } from '../testbed/tools.ts';

test("Renovate finds the example's charts with the preset", async () => {
  const { node24, renovate } = await ensureTools(['node24', 'renovate']);
  const HOME = scratchFolder();
  await cp('examples/sources', join(HOME, 'fleet'), { recursive: true });
  const repo = await createRepo(join(HOME, 'fleet'));
  const digest = `sha256:${'a'.repeat(64)}`;
  const more = (chart: object) =>
    JSON.stringify({ apiVersion: 'fermata/v1', spec: { releases: [{ chart }] } });
  await repo.commit({
    'renovate.json': await readFile('renovate-preset.json'),
    'profiles/two.yml': `${more({ path: 'charts/local' })}\n---\n${more({ repo: 'oci://registry.example.com/', name: 'b', version: '1.0.0', digest })}`,
    'clusters/pinned.yaml': '# renovate: chart=c repo=oci://registry.example.com/charts\nversion: "1.2.3"\n',
  });

  // Extracting looks nothing up.
  const { stdout } = await execa(node24, [renovate, '--platform=local', '--dry-run=extract'], {
    cwd: repo.dir,
    env: { ...isolatedGitEnv(), HOME, TMPDIR: HOME, LOG_FORMAT: 'json', LOG_LEVEL: 'info' },
    extendEnv: false,
  });

  const lines = stdout.split('\n').flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : []));
  const { packageFiles } =
    lines.find(({ msg }) => msg === 'Extracted dependencies') ?? expect.unreachable(stdout);
  const found = [...(packageFiles.jsonata ?? []), ...packageFiles.regex].flatMap(({ deps }) =>
    deps.map((dep: any) =>
      [
        dep.datasource,
        dep.registryUrls?.[0],
        dep.packageName ?? dep.depName,
        dep.currentValue,
        dep.currentDigest,
      ]
        .filter(Boolean)
        .join(' '),
    ),
  );
  expect(found.sort()).toEqual([
    `docker registry.example.com/b 1.0.0 ${digest}`,
    'docker registry.example.com/charts/api 2.3.0',
    'docker registry.example.com/charts/c 1.2.3',
    'git-tags git@git.example.com:acme/charts.git v2.1.0',
    'helm https://charts.example.com/ ingress ^4.11.0',
    'helm https://charts.example.com/ metrics 3.12.1',
  ]);
}, 600_000);
