import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, inject, onTestFinished, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';
import { ensureTools } from '../testbed/tools.ts';
import { giving, kubeconfig, writePlugin } from './harness/kubeconfigs.ts';
import { configMap } from './harness/objects.ts';
import { createWorld, type World } from './harness/world.ts';

const { token } = one;
const logInAs = (w: World, user: object) => writeFile(join(w.directory, 'kubeconfig'), kubeconfig({}, user));
const twoReleases = (w: World) => ({
  releases: ['a', 'b'].map((name) => w.release(name, [configMap(name)])),
});

test('Fermata and helm are the same user, with its groups, uid and extras, and share one run of the plugin', async () => {
  const w = await createWorld();
  const plugin = await writePlugin(w, giving({ token }));
  const [groups, extra] = [['system:masters', 'ops'], { 'acme.example/ticket': ['412'] }];
  await logInAs(w, {
    exec: plugin.exec(),
    as: w.ns,
    'as-uid': '42',
    'as-groups': groups,
    'as-user-extra': extra,
  });

  await w.converge(twoReleases(w));

  const lines = (await readFile(one.auditLog, 'utf8'))
    .split('\n')
    .filter((line) => line.includes(`"username":"${w.ns}"`));
  const callers = lines
    .map((line) => JSON.parse(line))
    .map((event) => [/^\w+/.exec(event.userAgent)?.[0], event.impersonatedUser]);
  const user = { username: w.ns, uid: '42', groups: [...groups, 'system:authenticated'], extra };
  expect(
    [...new Set(callers.map((caller) => JSON.stringify(caller)))].sort().map((text) => JSON.parse(text)),
  ).toEqual([
    ['Helm', user],
    ['fermata', user],
  ]);
  expect(await plugin.runs()).toHaveLength(1);
});

test.each([
  ['is refused', { token: 'revoked', expirationTimestamp: '2999-01-01T00:00:00Z' }],
  ['has expired', { token, expirationTimestamp: '2020-01-01T00:00:00+01:00' }],
])('a plugin runs again when its credential %s', async (_, first) => {
  const w = await createWorld();
  const plugin = await writePlugin(w, `if (run === 1) ${giving(first)} ${giving({ token })}`);
  await logInAs(w, { exec: plugin.exec() });

  await w.converge(twoReleases(w));

  expect(await plugin.runs()).toHaveLength(2);
});

test('a plugin that prints a sign-in address is heard while it waits', async () => {
  const w = await createWorld();
  const signedIn = join(w.directory, 'signed-in');
  const plugin = await writePlugin(
    w,
    `console.error('Open https://sso.test/device');
     while (!fs.existsSync('${signedIn}')) await new Promise((wake) => setTimeout(wake, 50));
     ${giving({ token })}`,
  );
  await logInAs(w, { exec: plugin.exec() });
  await w.commit({});

  const running = await w.begin();
  await eventually(() => expect(running.output()).toContain('Open https://sso.test/device\n'));
  await writeFile(signedIn, '');

  expect((await running.done).json.clusters[0].status).toBe('converged');
});

test('a plugin that never answers ends with the first signal', async () => {
  const w = await createWorld();
  const plugin = await writePlugin(
    w,
    "console.error('Waiting'); await new Promise(() => setInterval(() => {}, 1000));",
  );
  await logInAs(w, { exec: plugin.exec() });
  await w.commit({});
  const running = await w.begin();
  await eventually(() => expect(running.output()).toContain('Waiting'));

  running.kill('SIGTERM');

  expect((await running.done).json.clusters[0].reason).toContain('stopped by SIGTERM');
});

test('a credential that expires under helm is no failure of the release', async () => {
  const w = await createWorld();
  let refusals = 1;
  w.proxy.intercept(({ userAgent, path }) =>
    userAgent !== 'fermata' && path === '/version' && refusals-- > 0 ? { status: 401 } : undefined,
  );

  await w.converge({ releases: [w.release('app')] });

  expect(refusals).toBeLessThan(0);
});

test.each([
  [
    'fails',
    "console.error('Your session has ended.'); process.exit(3);",
    {},
    'ended with code 3: Your session has ended',
  ],
  [
    'is not installed',
    '',
    { command: 'sso-login', installHint: 'Get it from IT.' },
    'sso-login cannot be run. Get it from IT.',
  ],
  ['prints something else', "console.log('canary'); process.exit(0);", {}, 'printed no credential'],
])('a plugin that %s is explained', async (_, status, exec, reason) => {
  const w = await createWorld();
  await logInAs(w, { exec: (await writePlugin(w, status)).exec(exec) });

  const result = await w.apply({});

  expect([result.code, result.reason]).toEqual([1, expect.stringContaining(reason)]);
  expect(result.output).not.toContain('canary');
});

test('on a terminal a plugin asks its question once, and progress does not draw over it', async () => {
  const w = await createWorld();
  const plugin = await writePlugin(
    w,
    `process.stderr.write('Token: ');
     const [typed] = await (await import('node:events')).once(process.stdin, 'data');
     process.stdin.pause();
     return { token: String(typed).trim() };`,
  );
  await logInAs(w, { exec: plugin.exec({ interactiveMode: 'Always' }) });
  await w.commit(twoReleases(w));
  const command = `stty rows 24 cols 100; exec '${process.execPath}' '${join(inject('dist'), 'fermata.js')}' apply`;
  const options = { cwd: w.repo.dir, env: { ...w.env, TERM: 'xterm' }, extendEnv: false, reject: false };
  const terminal = execa((await ensureTools(['script'])).script, ['-qec', command, '/dev/null'], options);
  onTestFinished(() => void terminal.kill());
  let screen = '';
  terminal.stdout.on('data', (chunk) => (screen += chunk));

  await eventually(() => expect(screen).toContain('Token: '));
  // Long enough for several frames.
  await new Promise((wake) => setTimeout(wake, 500));
  expect(screen).toMatch(/Token: $/);
  terminal.stdin.write(`${token}\n`);

  expect((await terminal).exitCode, screen).toBe(0);
  expect(screen).toMatch(/[⠋-⠹].{0,9} one: /);
  expect(await plugin.runs()).toMatchObject([{ info: { spec: { interactive: true } } }]);
});
