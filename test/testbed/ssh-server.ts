import { spawn } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { listenOnLoopback } from './loopback.ts';
import { createSandbox } from './sandbox.ts';
import { ensureTools } from './tools.ts';

/**
 * The real sshd on loopback, with plain git behind it. It runs in a user namespace in which the account `git` exists,
 * so it needs neither root nor a change to the machine.
 */
export async function startSshServer() {
  const tools = await ensureTools(['sshd', 'ssh', 'ssh-keygen', 'bwrap']);
  const sandbox = createSandbox();
  const path = (name: string) => join(sandbox.directory, name);
  async function keyPair(name: string, type = 'ed25519', passphrase = '') {
    await execa(tools['ssh-keygen'], ['-q', '-t', type, '-N', passphrase, '-f', path(name)]);
    return {
      path: path(name),
      secret: await readFile(path(name), 'utf8'),
      open: await readFile(path(`${name}.pub`), 'utf8'),
    };
  }
  const [host, secondHost, user, locked, stranger] = await Promise.all([
    keyPair('host'),
    keyPair('host-2', 'rsa'),
    keyPair('user'),
    keyPair('locked', 'ed25519', 'a passphrase'),
    keyPair('stranger'),
  ]);
  await writeFile(path('authorized_keys'), user.open + locked.open);
  await writeFile(path('passwd'), `git:x:1000:1000::${sandbox.directory}:/bin/sh\n`);
  const settings = [
    `HostKey ${host.path}`,
    `HostKey ${secondHost.path}`,
    `AuthorizedKeysFile ${path('authorized_keys')}`,
    'StrictModes no',
    'PasswordAuthentication no',
    `SetEnv PATH=${process.env.PATH}`,
  ];
  await writeFile(path('sshd_config'), settings.join('\n'));

  const asGit = [
    '--unshare-user',
    '--uid',
    '1000',
    '--gid',
    '1000',
    '--die-with-parent',
    '--dev-bind',
    '/',
    '/',
    '--ro-bind',
    path('passwd'),
    '/etc/passwd',
  ];
  const seen = { connections: 0 };
  const listener = await listenOnLoopback(
    createServer((socket) => {
      seen.connections++;
      const child = spawn(
        tools.bwrap,
        [...asGit, tools.sshd, '-i', '-f', path('sshd_config'), '-E', path('sshd.log')],
        { stdio: ['pipe', 'pipe', 'ignore'] },
      );
      socket.on('error', () => undefined).on('close', () => child.kill());
      socket.pipe(child.stdin.on('error', () => undefined));
      child.stdout.pipe(socket);
    }),
  );
  const known = ({ open }: { open: string }) => `[127.0.0.1]:${listener.port} ${open}`;
  let files = 0;
  return {
    seen,
    keys: { host, secondHost, user, locked, stranger },
    known,
    url: `ssh://git@127.0.0.1:${listener.port}`,
    /** A named secret that gets in. */
    login: { sshKey: user.secret, knownHosts: known(host) },
    /** A `GIT_SSH_COMMAND` that reads none of the machine's own settings. */
    async command(knownHosts = known(host), key = user) {
      const file = path(`known-${files++}`);
      await writeFile(file, knownHosts);
      return `'${tools.ssh}' -F /dev/null -o IdentitiesOnly=yes -i '${key.path}' -o UserKnownHostsFile='${file}'`;
    },
    close: () => listener.close().then(sandbox.close),
  };
}

export type SshServer = Awaited<ReturnType<typeof startSshServer>>;
