import { cp, mkdir, readFile, symlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import dockerignore from '@balena/dockerignore';
import { DockerfileParser } from 'dockerfile-ast';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { temporaryFolder } from '../charts/harness.ts';
import { ensureTools } from '../testbed/tools.ts';

const DOCKERFILE = 'infra/agent/Dockerfile';
const ignoring = async () =>
  dockerignore({ ignorecase: false }).add(await readFile(`${DOCKERFILE}.dockerignore`, 'utf8'));

test('the steps of the Dockerfile build the command, the hub and the agent from the files that its ignore file lets through', async () => {
  const [root, tools] = [temporaryFolder(), await ensureTools(['node24', 'helm', 'sops', 'kustomize'])];
  const context = join(root, 'context');
  const { stdout } = await execa('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const path of (await ignoring()).filter(stdout.split('\0').filter(Boolean)))
    await cp(path, join(context, path));

  // Each stage has a folder for its root. Only the base images, and the steps that ask a registry, are stood in for.
  const env = {
    PATH: `${dirname(tools.node24)}:${process.env.PATH}`,
    HOME: root,
    npm_config_offline: 'true',
  };
  const run = (command: string, cwd: string, more = {}) =>
    execa('sh', ['-c', command], { cwd, env: { ...env, ...more }, extendEnv: false });
  const inStage = (text: string) => text.replaceAll(/(?<=^| )\/(?=out|opt)/g, `${stage}/`);
  let [stage, workdir, entrypoint, PATH] = ['', '', '', ''];
  for (const step of DockerfileParser.parse(await readFile(DOCKERFILE, 'utf8')).getInstructions()) {
    const [text, words] = [
      step.getArgumentsContent() ?? '',
      step.getArguments().map((word) => word.getValue()),
    ];
    const keyword = step.getKeyword();
    if (keyword === 'FROM') stage = workdir = join(root, words[2] ?? 'image');
    if (keyword === 'WORKDIR') workdir = join(stage, text);
    await mkdir(workdir, { recursive: true });
    if (keyword === 'COPY') {
      const from = (step as any).getFlags()[0]?.getValue();
      const target = join(text.includes(' /') ? stage : workdir, words.at(-1) ?? '');
      for (const source of words.slice(0, -1))
        await cp(
          join(root, from ?? 'context', source),
          /[/.]$/.test(source) ? target : join(target, source),
          { recursive: true, verbatimSymlinks: true },
        );
    } else if (keyword === 'RUN' && text.startsWith('npm ci')) {
      await run(`${text} --dry-run`, workdir);
      await symlink(resolve('node_modules'), join(workdir, 'node_modules'));
    } else if (keyword === 'RUN' && !text.startsWith('apt-get')) {
      await run(inStage(text), workdir, {
        FERMATA_HELM: tools.helm,
        FERMATA_SOPS: tools.sops,
        FERMATA_KUSTOMIZE: tools.kustomize,
      });
    } else if (keyword === 'ENV') PATH = text.replace('PATH=$PATH:', `${dirname(tools.node24)}:${stage}`);
    else if (keyword === 'ENTRYPOINT') entrypoint = inStage(JSON.parse(text).slice(2).join(' '));
  }

  const inImage = (command: string) =>
    execa('/bin/sh', ['-c', command], {
      cwd: stage,
      env: { PATH, HOME: root },
      extendEnv: false,
      reject: false,
    });
  expect((await inImage(`${entrypoint} --version`)).stdout).toBe(manifest.version);
  expect((await inImage(`${entrypoint} agent --hub http://127.0.0.1:1 --cluster edge`)).stderr).toMatch(
    'FERMATA_AGENT_TOKEN is not set',
  );
  expect((await inImage(`${entrypoint} serve`)).stderr).toMatch('FERMATA_REPO_URL is not set');
  // GitLab CI runs a shell, and not the entry point.
  expect((await inImage('fermata init fleet && fermata validate --repo fleet')).exitCode).toBe(0);
  expect(
    (await inImage('helm version --short && sops --version --disable-version-check && kustomize version'))
      .stdout,
  ).toMatch(/^v4\..*\nsops 3.*\nv5\./s);
}, 180_000);

test('no key or kubeconfig in a checkout reaches the builder', async () => {
  expect(
    (await ignoring()).filter(['.env', 'kubeconfig', 'age.key', 'infra/key.pem', '.git/config']),
  ).toEqual([]);
});
