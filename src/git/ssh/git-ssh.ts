import { buffer } from 'node:stream/consumers';

import type { HttpClient } from 'isomorphic-git';

import { variable, type Environment } from '../../environment.ts';
import type { SshAddress } from '../../fleet/addresses.ts';
import { asBody, DOWNLOAD_TIMEOUT } from '../git-http.ts';
import type { SshKey } from './exchange.ts';
import { withProgram } from './with-program.ts';

export interface SshAccess {
  readonly env: Environment;
  /** It wins over the key in the variables. With neither, the `ssh` program connects. */
  readonly key?: SshKey | undefined;
  readonly maxBytes?: number;
}

const FLUSH = '0000';
const HEADING = `001e# service=git-upload-pack\n${FLUSH}`;

/**
 * isomorphic-git speaks only HTTP. The same bytes go over SSH, but for one thing: each connection begins with the list
 * of refs, which over HTTP is the answer to a request of its own.
 */
export function gitSsh(
  address: SshAddress,
  { env, key = keyIn(env), maxBytes = 2 ** 31 }: SshAccess,
  outer?: AbortSignal,
): HttpClient {
  return {
    async request({ url, body }) {
      const exchange = {
        address,
        command: `git-upload-pack '${address.path}'`,
        input: body ? await buffer(body) : Buffer.from(FLUSH),
        maxBytes,
        signal: AbortSignal.any([AbortSignal.timeout(DOWNLOAD_TIMEOUT), ...(outer ? [outer] : [])]),
      };
      const output = await (key
        ? (await import('./with-key.ts')).withKey(exchange, key)
        : withProgram(exchange, env));
      return {
        url,
        statusCode: 200,
        statusMessage: 'OK',
        headers: { 'content-type': `application/x-git-upload-pack-${body ? 'result' : 'advertisement'}` },
        body: asBody(body ? afterRefs(output) : Buffer.concat([Buffer.from(HEADING), output])),
      };
    },
  };
}

function keyIn(env: Environment): SshKey | undefined {
  const [privateKey, setting] = [variable(env, 'FERMATA_SSH_KEY'), 'FERMATA_SSH_KNOWN_HOSTS'];
  return privateKey === undefined ? undefined : { privateKey, knownHosts: variable(env, setting), setting };
}

/** Each line begins with its length, and the list ends with a length of 0. */
function afterRefs(output: Buffer): Buffer {
  let at = 0;
  for (let length; (length = Number.parseInt(output.toString('latin1', at, at + 4), 16)) > 0;) at += length;
  return output.subarray(at + FLUSH.length);
}
