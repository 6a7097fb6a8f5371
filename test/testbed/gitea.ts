import { writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { withFreePort } from './loopback.ts';
import { createSandbox } from './sandbox.ts';
import { ensureTools } from './tools.ts';

/** `acme` owns repositories, `fleet-bot` is Fermata's account, and `mallory` is a stranger. */
const USERS = ['acme', 'fleet-bot', 'mallory'] as const;
type User = (typeof USERS)[number];
export type Gitea = Awaited<ReturnType<typeof startGitea>>;

const configuration = (directory: string, port: number) => `
RUN_USER = ${userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = ${directory}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 3
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
`;

/** A real Gitea on loopback. Its pages hold three items, so that a short list has several. */
export async function startGitea() {
  const { gitea: program } = await ensureTools(['gitea']);
  const sandbox = createSandbox();
  const { directory } = sandbox;
  const file = join(directory, 'app.ini');
  const env = { PATH: process.env.PATH, HOME: directory };
  const run = (...args: string[]) => execa(program, ['--config', file, ...args], { env, extendEnv: false });

  const url = await withFreePort(async (port) => {
    const address = `http://127.0.0.1:${port}`;
    await writeFile(file, configuration(directory, port));
    const ready = async () => (await fetch(`${address}/api/healthz`)).ok;
    await sandbox.start({ name: 'gitea', program, args: ['--config', file, 'web'], ready });
    return address;
  }).catch(async (error: unknown) => {
    await sandbox.close();
    throw error;
  });

  const tokens = {} as Record<User, string>;
  for (const user of USERS) {
    // The bot has the scopes that the docs ask for, and no more.
    const scopes = user === 'fleet-bot' ? 'write:repository,write:issue,read:user' : 'all';
    const account = ['--username', user, '--email', `${user}@example.com`, '--random-password'];
    const token = ['--access-token', '--access-token-scopes', scopes, '--must-change-password=false'];
    const { stdout } = await run('admin', 'user', 'create', ...account, ...token);
    tokens[user] = /[0-9a-f]{40}/.exec(stdout)?.[0] ?? '';
  }

  /** Calls the API, as in `api('POST /user/repos', {name})`. */
  async function api(line: string, body?: object, as: User = 'acme'): Promise<any> {
    const [method, path] = line.split(' ');
    const headers = { authorization: `token ${tokens[as]}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${line}: ${response.status} ${text}`);
    return /^[[{]/.test(text) ? JSON.parse(text) : text;
  }

  /** A private repository that the bot may write to, and the stranger may read. */
  async function createRepository(name: string, more: object = {}) {
    await api('POST /user/repos', { name, private: true, default_branch: 'main', ...more });
    const path = `/repos/acme/${name}`;
    await api(`PUT ${path}/collaborators/fleet-bot`, { permission: 'write' });
    await api(`PUT ${path}/collaborators/mallory`, { permission: 'read' });
    return {
      path,
      url: `${url}/acme/${name}.git`,
      pushUrl: `${url.replace('//', `//acme:${tokens.acme}@`)}/acme/${name}.git`,
      addWebhook: (address: string, secret: string) =>
        api(`POST ${path}/hooks`, {
          type: 'gitea',
          active: true,
          events: ['push', 'pull_request'],
          config: { url: address, secret, content_type: 'json' },
        }),
    };
  }

  const hubEnv = { FERMATA_FORGE: 'gitea', FERMATA_FORGE_TOKEN: tokens['fleet-bot'] };
  return { url, tokens, hubEnv, api, createRepository, stop: sandbox.close };
}
