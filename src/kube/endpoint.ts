import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';

import { FermataError, messageOf } from '../errors.ts';
import { numberAt } from '../json.ts';
import { quoted } from '../redactor.ts';
import type { Access, UserAccess } from './access.ts';
import type { Context } from './context.ts';
import type { ExecPlugins } from './exec-plugins.ts';
import { LoginFailure } from './login-failure.ts';
import { renewable, type Renewable } from './renewable.ts';

/** How to reach one cluster, from this process and from helm. */
export interface Endpoint {
  readonly server: string;
  readonly access: Renewable<Access>;
}

/** Tokens and certificates in files are rotated under a process that runs. */
const READ_FILES_EVERY = 30_000;
const PLUGIN_SETTINGS = 'client.authentication.k8s.io/exec';

export function endpointOf(context: Context, plugins: ExecPlugins): Endpoint {
  const { server, extensions } = context.cluster;
  const written = renewable(async () => ({
    value: await readFiles(context),
    expires: Date.now() + READ_FILES_EVERY,
  }));

  const signIn: Renewable<Access> = async (refusedAt) => {
    const access = await written(refusedAt);
    const { cluster, user } = access;
    const { exec } = context.user;
    // As in kubectl: plain HTTP gets no credential, and one in the kubeconfig itself wins over a plugin's.
    if (!/^https:/i.test(server)) return { cluster, user: impersonationIn(user) };
    if (!exec || (user.token ?? user.username ?? user['client-certificate-data'])) return access;
    const config = extensions?.find(({ name }) => name === PLUGIN_SETTINGS)?.extension;
    return {
      cluster,
      user: { ...user, ...(await plugins.credentialOf(exec, { ...cluster, config })(refusedAt)) },
    };
  };
  return {
    server,
    access: (refusedAt) =>
      signIn(refusedAt).catch((error: unknown) => {
        if (error instanceof FermataError) throw error;
        const hint = error instanceof LoginFailure ? error.hint : undefined;
        throw new FermataError('connection', `cannot log in to ${server}: ${quoted(messageOf(error))}`, {
          hint: hint ?? 'Check that kubectl works with this kubeconfig.',
        });
      }),
  };
}

async function readFiles({ cluster, user }: Context): Promise<Access> {
  const data = async (path: string | undefined): Promise<string | undefined> =>
    path && readFile(path, 'base64');
  const { 'certificate-authority': authority, extensions, ...server } = cluster;
  const { tokenFile, token, username, password } = user;
  const inFile = tokenFile && (!token || existsSync(tokenFile)) ? await readFile(tokenFile, 'utf8') : '';
  return {
    cluster: {
      ...server,
      'certificate-authority-data': (await data(authority)) ?? server['certificate-authority-data'],
    },
    user: {
      ...impersonationIn(user),
      token: inFile.trim() || (token ?? idTokenOf(user)),
      username,
      password,
      'client-certificate-data': (await data(user['client-certificate'])) ?? user['client-certificate-data'],
      'client-key-data': (await data(user['client-key'])) ?? user['client-key-data'],
    },
  };
}

function impersonationIn(user: UserAccess): UserAccess {
  return {
    as: user.as,
    'as-uid': user['as-uid'],
    'as-groups': user['as-groups'],
    'as-user-extra': user['as-user-extra'],
  };
}

/** Renewing it can use up the refresh token, and only kubectl writes the next one back into the kubeconfig. */
function idTokenOf({ 'auth-provider': provider }: Context['user']): string | undefined {
  if (!provider) return undefined;
  const token = provider.config?.['id-token'];
  const claims: unknown = JSON.parse(Buffer.from(token?.split('.')[1] ?? '', 'base64url').toString() || '{}');
  if ((numberAt(claims, 'exp') ?? 0) * 1000 > Date.now()) return token;
  throw new LoginFailure(
    'the id-token of its auth-provider has expired',
    'Run any kubectl command to renew it, or change to an exec plugin such as kubelogin.',
  );
}
