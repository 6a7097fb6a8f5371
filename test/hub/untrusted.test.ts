import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { startChartRepository } from '../charts/chart-repository.ts';
import { writeFolder } from '../charts/charts.ts';
import { startWebServer } from '../charts/web-server.ts';
import { TOKEN } from '../forges/github/fake-github.ts';
import { scratchFolder } from '../preview/planning.ts';
import {
  chartFiles,
  clusterFile,
  ECHO,
  fleetFile,
  profileFile,
  release,
  smallFleet,
  type Files,
} from '../preview/sample-fleet.ts';
import { ensureTools } from '../testbed/tools.ts';
import { createTestHub } from './test-hub.ts';

const VALUE = 'the-database-password';
const ACCOUNT = { username: 'hub', password: 'the-registry-password' };

/** A hub that has everything worth stealing: a cluster with a Secret, a SOPS key and a registry login. */
async function richHub(files: (encrypted: string) => Files) {
  const folder = scratchFolder();
  const secret = { apiVersion: 'v1', kind: 'Secret', data: { password: btoa(VALUE) } };
  const cluster = await startWebServer((_, response) => response.end(JSON.stringify(secret)));
  onTestFinished(() => cluster.close());
  const kubeconfig = JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'one',
    clusters: [{ name: 'one', cluster: { server: cluster.url, 'insecure-skip-tls-verify': true } }],
    contexts: [{ name: 'one', context: { cluster: 'one', user: 'admin' } }],
    users: [{ name: 'admin', user: { token: VALUE } }],
  });
  const tools = await ensureTools(['sops', 'age-keygen']);
  const { stdout: key } = await execa(tools['age-keygen']);
  const plain = `data:\n  password: ${VALUE}\n`;
  await writeFolder(folder, {
    kubeconfig,
    'age.key': key,
    'plain.yaml': plain,
    login: JSON.stringify(ACCOUNT),
  });
  const args = ['--encrypt', '--age', /public key: (\S+)/.exec(key)?.[1] ?? '', 'plain.yaml'];
  const { stdout: encrypted } = await execa(tools.sops, args, {
    cwd: folder,
    env: { HOME: folder },
    extendEnv: false,
  });

  const hub = await createTestHub(files(encrypted), {
    env: {
      KUBECONFIG: join(folder, 'kubeconfig'),
      SOPS_AGE_KEY_FILE: join(folder, 'age.key'),
      FERMATA_SOPS: tools.sops,
      FERMATA_SECRETS_DIR: folder,
    },
  });
  /** The comment for a request, once it is certain that the request got at nothing. */
  async function commentOn(...request: Parameters<typeof hub.propose>): Promise<string> {
    await hub.propose(...request);
    await hub.work();
    const renders = await hub.helm.renders();
    const shown = JSON.stringify([hub.github.comments, hub.github.statuses, hub.logs, renders]);
    for (const hidden of [VALUE, btoa(VALUE), ACCOUNT.password, TOKEN, folder])
      expect(shown).not.toContain(hidden);
    expect(cluster.requests).toEqual([]);
    return hub.github.comments[0].body;
  }
  return { ...hub, encrypted, commentOn };
}

const BASE = smallFleet(release('web'));

test('lookup finds nothing', async () => {
  const { commentOn } = await richHub(() => BASE);
  const template = ECHO.replace(
    /^data.*/m,
    'data: {found: {{ lookup "v1" "Secret" "apps" "db" | toJson | quote }}}',
  );
  expect(await commentOn(chartFiles('echo', template))).toContain('data.found: {}');
});

test('valuesFrom gives a placeholder', async () => {
  const { commentOn } = await richHub(() => BASE);
  const valuesFrom = [{ kind: 'Secret', name: 'db', key: 'password', targetPath: 'data.stolen' }];
  expect(await commentOn(smallFleet(release('web', { valuesFrom })))).toContain('data.stolen: from-db');
});

test('a copied SOPS file gives placeholders', async () => {
  const { commentOn, encrypted } = await richHub((text) => ({ ...BASE, 'secrets/db.yaml': text }));
  const request = { ...smallFleet(release('web', { valuesFiles: ['copy.yaml'] })), 'copy.yaml': encrypted };
  expect(await commentOn(request)).toMatch(/data\.password: encrypted-\w{6}\n# placeholders stand in/);
});

test('a changed connection is shown, and not used', async () => {
  const { commentOn } = await richHub(() => BASE);
  const request = {
    ...smallFleet(release('web', { values: { data: { a: 'b' } } })),
    ...clusterFile('one', { connection: { secret: 'kubeconfig' } }),
  };
  expect(await commentOn(request)).toContain('one: its connection changes');
});

test('a Secret shows its changed keys only', async () => {
  const secret = (password: string) => ({
    ...BASE,
    ...chartFiles(
      'echo',
      `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {user: app, password: ${password}}`,
    ),
  });
  const { commentOn } = await richHub(() => secret(VALUE));
  expect(await commentOn(secret(`${VALUE}-2`))).toMatch(
    /Secret\/apps\/db\n +data.password: changes \(hidden\)\n```/,
  );
});

test('logins and hosts come from the head of the base branch, whatever the request or its ancestor names', async () => {
  const [trusted, stranger] = await Promise.all([
    startChartRepository({ auth: ACCOUNT }),
    startChartRepository(),
  ]);
  onTestFinished(async () => void (await Promise.all([trusted.close(), stranger.close()])));
  const folder = await writeFolder(scratchFolder(), chartFiles('echo', ECHO) as Record<string, string>);
  await trusted.publish(join(folder, 'charts/echo'));
  const from = ({ url }: { url: string }, value: string, login = true) => ({
    ...fleetFile({ registries: [{ url, plainHttp: true, secret: login ? 'login' : undefined }] }),
    ...profileFile('main', {
      releases: [
        release('web', { chart: { repo: url, name: 'echo', version: '1.0.0' }, values: { data: { value } } }),
      ],
    }),
  });
  const { commentOn, repo, push, jobs } = await richHub(() => ({ ...BASE, ...from(stranger, 'first') }));
  const longAgo = await repo.head();
  await push(from(trusted, 'a'));
  jobs.length = 0;

  expect(await commentOn(from(trusted, 'b', false))).toContain('data.value: a → b');
  const refusal = `its chart comes from 127.0.0.1:${stranger.port}, which the base branch does not name`;
  expect(await commentOn(from(stranger, 'b'))).toContain(refusal);
  expect(await commentOn(from(stranger, 'c'), { from: longAgo })).toMatch(
    new RegExp(`It conflicts[^]*${refusal}`),
  );
  expect(stranger.requests).toEqual([]);
});

test("a chart's schema cannot make helm read an address", async () => {
  const server = await startWebServer((_, response) => response.end('{}'));
  onTestFinished(() => server.close());
  const { commentOn } = await richHub(() => BASE);
  const schema = JSON.stringify({ $ref: `${server.url}/schema.json` });
  expect(await commentOn({ 'charts/echo/values.schema.json': schema })).toContain(
    'no rendered object changes',
  );
  expect(server.requests).toEqual([]);
});
