import type { HttpSettings } from '../http/http.ts';
import { parseProxy } from '../http/proxy.ts';
import { toJson } from '../json.ts';

/** A kubeconfig's cluster, with the authority's file read into it. */
export interface ClusterAccess {
  readonly server: string;
  readonly 'certificate-authority-data'?: string | undefined;
  readonly 'insecure-skip-tls-verify'?: boolean | undefined;
  readonly 'tls-server-name'?: string | undefined;
  readonly 'proxy-url'?: string | undefined;
  readonly 'disable-compression'?: boolean | undefined;
}

/** A kubeconfig's user, with its files read and its plugin run. */
export interface UserAccess {
  readonly token?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly 'client-certificate-data'?: string | undefined;
  readonly 'client-key-data'?: string | undefined;
  readonly as?: string | undefined;
  readonly 'as-uid'?: string | undefined;
  readonly 'as-groups'?: string[] | undefined;
  readonly 'as-user-extra'?: Record<string, string[]> | undefined;
}

/** All that it takes to be let in. Fermata's requests and helm's are made from this one value, so they are one user. */
export interface Access {
  readonly cluster: ClusterAccess;
  readonly user: UserAccess;
}

/** For helm. */
export function kubeconfigOf({ cluster, user }: Access): string {
  const name = 'fermata';
  return toJson({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}

export function httpSettingsOf({ cluster, user }: Access): HttpSettings {
  const pem = (data: string | undefined): string | undefined =>
    data && Buffer.from(data, 'base64').toString();
  const proxy = cluster['proxy-url'];
  return {
    onlyCa: pem(cluster['certificate-authority-data']),
    cert: pem(user['client-certificate-data']),
    key: pem(user['client-key-data']),
    serverName: cluster['tls-server-name'],
    skipVerify: cluster['insecure-skip-tls-verify'],
    proxy: proxy === undefined ? undefined : parseProxy(proxy, "the kubeconfig's proxy-url"),
  };
}

export function headersOf({ cluster, user }: Access): Record<string, string | string[] | undefined> {
  const { token, username, password } = user;
  const basic =
    (username ?? password) && Buffer.from(`${username ?? ''}:${password ?? ''}`).toString('base64');
  // A header is bytes, and the server reads them as UTF-8.
  const bytes = (text: string): string => Buffer.from(text).toString('latin1');
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(
    ([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values.map(bytes)] as const,
  );
  return {
    'accept-encoding': cluster['disable-compression'] ? undefined : 'gzip',
    authorization: token ? `Bearer ${token}` : basic && `Basic ${basic}`,
    'impersonate-user': user.as && bytes(user.as),
    'impersonate-uid': user['as-uid'],
    'impersonate-group': user['as-groups']?.map(bytes),
    ...Object.fromEntries(extras),
  };
}
