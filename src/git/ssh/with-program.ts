import { execa } from 'execa';

import { variable, type Environment } from '../../environment.ts';
import { inMiB } from '../../fleet/limits.ts';
import { CONNECT_SECONDS, SshRefusal, type Exchange } from './exchange.ts';

const OPTIONS = ['BatchMode=yes', 'StrictHostKeyChecking=yes', `ConnectTimeout=${CONNECT_SECONDS}`];

/** Runs `ssh` as git would, with the user's own keys, agent, settings and known hosts. It never asks a question. */
export async function withProgram(
  { address, command, input, maxBytes, signal }: Exchange,
  env: Environment,
): Promise<Buffer> {
  const { user, host, port } = address;
  const program = variable(env, 'GIT_SSH_COMMAND') ?? 'ssh';
  const args = [...OPTIONS.flatMap((option) => ['-o', option]), ...(port ? ['-p', String(port)] : [])];
  const result = await execa(
    '/bin/sh',
    ['-c', `${program} "$@"`, 'ssh', ...args, user ? `${user}@${host}` : host, command],
    {
      env,
      extendEnv: false,
      input,
      encoding: 'buffer',
      stripFinalNewline: false,
      maxBuffer: maxBytes,
      reject: false,
      cancelSignal: signal,
    },
  );
  signal.throwIfAborted();
  if (!result.failed) return Buffer.from(result.stdout);

  const said = Buffer.from(result.stderr).toString().trim();
  if (result.isMaxBuffer)
    throw new SshRefusal(`it is over the limit of ${inMiB(maxBytes)}`, 'Take it from a smaller repository.');
  if (result.exitCode === 127)
    throw new SshRefusal(
      `${program} cannot be run`,
      'Install OpenSSH, or give Fermata a key of its own in FERMATA_SSH_KEY.',
    );
  if (said.includes('Host key verification failed')) {
    const fix = 'Compare its fingerprint with the one that its owner publishes, and add it to known_hosts.';
    throw new SshRefusal(`the host key of ${host} is not known, or has changed`, fix);
  }
  if (said.includes('Permission denied'))
    throw new SshRefusal(
      `${host} accepts none of your SSH keys`,
      'Check that git clone works, with no question asked.',
    );
  throw new Error(said.replace(/\s*\n\s*/g, ' '));
}
