import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

import type { HttpClient as Transport } from 'isomorphic-git';

import type { Access } from '../charts/remote/access.ts';
import type { HttpClient } from '../charts/remote/http-client.ts';
import { bodyOf } from '../charts/remote/http-errors.ts';
import { authorizationOf } from '../charts/remote/login.ts';
import type { Environment } from '../environment.ts';
import { parseSshAddress } from '../fleet/addresses.ts';
import type { FileTree } from '../fleet/file-tree.ts';
import { LIMITS } from '../fleet/limits.ts';
import { commitTree } from '../git/commit-tree.ts';
import { asBody } from '../git/git-http.ts';
import { objectReader } from '../git/object-store.ts';
import { Origin } from '../git/origin.ts';
import { gitSsh } from '../git/ssh/git-ssh.ts';

interface Means {
  readonly http: HttpClient;
  readonly env: Environment;
  readonly signal: AbortSignal;
}

const PACKS = 'objects/pack';

/** Another git repository, reached with the login and under the rules of its `registries` entry. */
export class GitSource {
  readonly #origin: Origin;

  constructor(address: string, access: Access, means: Means) {
    const ssh = parseSshAddress(address);
    const { sshKey: privateKey, password: passphrase, knownHosts } = access.login;
    const setting = `knownHosts in the secret ${access.registry?.secret ?? ''}`;
    const key = privateKey === undefined ? undefined : { privateKey, passphrase, knownHosts, setting };
    const transport = ssh
      ? gitSsh(ssh, { env: means.env, key, maxBytes: LIMITS.packBytes }, means.signal)
      : overHttp(access, means);
    this.#origin = new Origin({ url: address, transport }, means.signal);
  }

  lookUp(ref: string): Promise<string> {
    return this.#origin.reach(ref, () => this.#origin.lookUp(ref));
  }

  /** The files of a bare repository that holds the commit. */
  fetch(commit: string, scratch: string): Promise<Map<string, Uint8Array>> {
    return this.#origin.reach(commit, async () => {
      const copy = await this.#origin.createCopy(scratch);
      await this.#origin.fetch(copy, commit, commit, 1);
      const paths = (await readdir(join(copy.gitdir, PACKS))).map((name) => join(PACKS, name));
      return new Map(
        await Promise.all(
          paths.map(async (path) => [path, await readFile(join(copy.gitdir, path))] as const),
        ),
      );
    });
  }
}

export function treeIn(gitdir: string, commit: string): FileTree {
  return commitTree(objectReader(gitdir, {}), commit, '');
}

function overHttp(access: Access, { http, signal }: Means): Transport {
  return {
    async request({ url, headers, body }) {
      const answer = await http.get({
        url: new URL(url),
        access,
        authorization: authorizationOf(access.login),
        headers,
        body: body && (await text(body)),
        maxBytes: LIMITS.packBytes,
        signal,
      });
      const bytes = bodyOf(
        answer,
        access,
        'Use the address that git clone takes. A private repository needs a registries entry.',
      );
      return {
        url,
        statusCode: 200,
        statusMessage: 'OK',
        headers: answer.headers as Record<string, string>,
        body: asBody(bytes),
      };
    },
  };
}
