import { once } from 'node:events';
import { promisify } from 'node:util';

import ssh2, { type ClientChannel, type ServerHostKeyAlgorithm } from 'ssh2';

import { messageOf } from '../../errors.ts';
import { inMiB } from '../../fleet/limits.ts';
import { CONNECT_SECONDS, SshRefusal, type Exchange, type SshKey } from './exchange.ts';
import { knownKeys } from './known-hosts.ts';

const ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
];

/** Connects from this process, so the key reaches no file, and a function needs no `ssh` program. */
export async function withKey(exchange: Exchange, key: SshKey): Promise<Buffer> {
  const { address, signal } = exchange;
  const { host, port = 22, user = 'git' } = address;
  const known = knownKeys(key.knownHosts ?? '', address);
  const unknownHost = new SshRefusal(
    `the host key of ${host} is not known, or has changed`,
    `Put what ssh-keyscan -p ${port} ${host} prints into ${key.setting}, once you have compared its fingerprint with the one that its owner publishes.`,
  );
  if (known.length === 0) throw unknownHost;
  // A key that a variable or a secret store has trimmed is the same key.
  const privateKey = `${key.privateKey.trim().replaceAll('\r', '')}\n`;
  if (ssh2.utils.parseKey(privateKey, key.passphrase) instanceof Error)
    throw new SshRefusal(
      'the SSH key cannot be read',
      'Give the whole private key as ssh-keygen wrote it, and any passphrase.',
    );

  const client = new ssh2.Client();
  const ended = new Promise<never>((_resolve, reject) => {
    client.on('error', reject).on('close', () => reject(new Error('the connection was closed')));
  });
  const end = (): void => void client.destroy();
  signal.throwIfAborted();
  signal.addEventListener('abort', end);
  try {
    client.connect({
      host,
      port,
      username: user,
      privateKey,
      passphrase: key.passphrase,
      readyTimeout: CONNECT_SECONDS * 1000,
      algorithms: {
        serverHostKey: ALGORITHMS.filter((name) =>
          known.some(({ type }) => type === name.replace(/^rsa-.*/, 'ssh-rsa')),
        ),
      },
      hostVerifier: (offered: Buffer) => known.some(({ base64 }) => base64 === offered.toString('base64')),
    });
    const exec = promisify<string, ClientChannel>(client.exec.bind(client));
    const output = once(client, 'ready').then(async () => run(await exec(exchange.command), exchange));
    return await Promise.race([output, ended]);
  } catch (error) {
    signal.throwIfAborted();
    if (/Host denied|no matching host key/.test(messageOf(error))) throw unknownHost;
    if (!messageOf(error).includes('authentication methods failed')) throw error;
    throw new SshRefusal(
      `${host} does not accept the SSH key for ${user}`,
      'Add its public key there, as a deploy key that may read.',
    );
  } finally {
    signal.removeEventListener('abort', end);
    end();
  }
}

async function run(channel: ClientChannel, { input, maxBytes }: Exchange): Promise<Buffer> {
  let [said, bytes] = ['', 0];
  const chunks: Buffer[] = [];
  channel.stderr.on('data', (chunk: Buffer) => (said = (said + chunk.toString()).slice(-1000)));
  const code = await new Promise((resolve, reject) => {
    channel.on('close', resolve).on('error', reject).end(input);
    channel.on('data', (chunk: Buffer) => {
      if ((bytes += chunk.length) <= maxBytes) chunks.push(chunk);
      else
        reject(
          new SshRefusal(`it is over the limit of ${inMiB(maxBytes)}`, 'Take it from a smaller repository.'),
        );
    });
  });
  if (code !== 0) throw new Error(said.trim().replace(/\s*\n\s*/g, ' ') || 'the connection was closed');
  return Buffer.concat(chunks);
}
