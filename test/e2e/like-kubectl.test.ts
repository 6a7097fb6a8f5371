import { chmod, readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createServer as createTlsServer, request as forward } from 'node:https';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { writeFolder } from '../charts/charts.ts';
import { certificates } from '../charts/credentials.ts';
import { closing } from '../charts/harness.ts';
import { startForwardProxy, type ProxyOptions } from '../testbed/forward-proxy.ts';
import { listenOnLoopback } from '../testbed/loopback.ts';
import { one } from '../testbed/shared-clusters.ts';
import { ensureTools } from '../testbed/tools.ts';
import { data, execApi, giving, kubeconfig, writePlugin } from './harness/kubeconfigs.ts';
import { createWorld, type World } from './harness/world.ts';

interface Setup {
  /** `kubeconfig` is the one that `KUBECONFIG` names, unless `env` says otherwise. */
  files: Record<string, string | Buffer>;
  env?: Record<string, string>;
  /** What else both programs must have done alike, asked after each. */
  seen?: () => unknown;
}
type Row = [situation: string, user: string | undefined, setUp: (w: World) => Setup | Promise<Setup>];

const REFUSED = undefined;
const { token, clientCertificate } = one;
const { cert, key } = clientCertificate;
const { port } = new URL(one.server);
const NO_CA = { 'certificate-authority-data': undefined };
const CERTIFICATE = { 'client-certificate-data': data(cert), 'client-key-data': data(key) };
/** Go sends no loopback address through a proxy. This one leads to loopback too. */
const FAR = { server: `https://0.0.0.0:${port}`, 'tls-server-name': 'kubernetes.default' };

const given = (cluster?: object, user?: object, files = {}, env = {}): Setup => ({
  files: { kubeconfig: kubeconfig(cluster, user), ...files },
  env,
});
const as = (user: object, files?: object) => () => given({}, user, files);

const plugin =
  (status: object | string, exec: object = {}, cluster: object = {}, user: object = {}) =>
  async (w: World) => {
    const { exec: execOf, runs } = await writePlugin(w, typeof status === 'string' ? status : giving(status));
    const seen = async () => (await runs()).at(-1);
    return { ...given(cluster, { exec: execOf(exec), ...user }, { 'ca.crt': one.ca }), seen };
  };

const proxied =
  (options: ProxyOptions, route: (url: string) => { cluster?: object; env?: object }, isUsed = true) =>
  async () => {
    const proxy = await startForwardProxy({ ...options, tls: await certificates() });
    const { cluster, env } = route(proxy.url);
    const authorities = { 'certificate-authority-data': data(one.ca + (await certificates()).ca) };
    const seen = () =>
      void expect(proxy.asked.splice(0).length > 0, 'whether the proxy was used').toBe(isUsed);
    return { ...given({ ...authorities, ...cluster }, undefined, {}, env), seen };
  };

/** As Rancher serves a cluster under a path, or as `kubectl proxy` serves it in plain HTTP under its own login. */
async function gateway(path: string, login?: string) {
  const tls = { cert: await readFile(one.tls.certPath), key: await readFile(one.tls.keyPath) };
  const server = (login ? createServer() : createTlsServer(tls)).on('request', (request, response) => {
    const { method, url = '', headers } = request;
    if (!url.startsWith(`${path}/`)) return void response.writeHead(404).end();
    const sent = { ...(login && { authorization: `Bearer ${login}` }), ...headers };
    const upstream = forward(
      one.server + url.slice(path.length),
      { method, headers: sent, ca: one.ca },
      (answer) => answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(upstream);
  });
  return `127.0.0.1:${(await closing(listenOnLoopback(server))).port}${path}`;
}

const ROWS: Row[] = [
  ['a token', 'admin', as({ token })],
  ['a token with a line break', REFUSED, as({ token: `${token}\n` })],
  [
    'a user that is not defined',
    REFUSED,
    () => ({ files: { kubeconfig: kubeconfig().replace('"user":"one"', '"user":"ghost"') } }),
  ],
  ['http:// for a server that has TLS', REFUSED, () => given({ server: `http://127.0.0.1:${port}` })],
  [
    'a file as PowerShell saves it',
    'admin',
    () => ({ files: { kubeconfig: Buffer.from(`\ufeff${one.kubeconfig('one')}`, 'utf16le') } }),
  ],
  ['a wrong token', REFUSED, as({ token: 'wrong' })],
  ['a token file, by a relative path', 'admin', as({ tokenFile: 'team/token' }, { 'team/token': token })],
  ['a token file beside a stale token', 'admin', as({ token: 'stale', tokenFile: 't' }, { t: `${token}\n` })],
  ['a token beside a token file that is gone', 'admin', as({ token, tokenFile: 'gone' })],
  ['a token file that is gone', REFUSED, as({ tokenFile: 'gone' })],
  ['a token and a password', REFUSED, as({ token, username: 'me', password: 'pw' })],
  [
    'fields that a tool left empty',
    'admin',
    as({ token, exec: null, as: '', 'as-groups': [], 'client-key': '' }),
  ],
  ['a client certificate', 'test', as(CERTIFICATE)],
  [
    'a client certificate in files',
    'test',
    as({ 'client-certificate': 'c', 'client-key': 'k' }, { c: cert, k: key }),
  ],
  ['a client certificate with no key', REFUSED, as({ token, 'client-certificate-data': data(cert) })],
  [
    'a client certificate that is damaged',
    REFUSED,
    as({ ...CERTIFICATE, 'client-key-data': data('damaged') }),
  ],
  [
    'the auth-provider that gcloud once wrote',
    REFUSED,
    as({ 'auth-provider': { name: 'gcp', config: { 'access-token': token } } }),
  ],

  ['a plugin of v1', 'admin', plugin({ token }, { env: [{ name: 'OWN', value: 'set' }] })],
  [
    'a plugin of v1beta1',
    'admin',
    plugin({ token }, { apiVersion: execApi('v1beta1'), interactiveMode: undefined, env: null }),
  ],
  ['a plugin of v1alpha1', REFUSED, plugin({ token }, { apiVersion: execApi('v1alpha1') })],
  ['a plugin of v1 with no interactiveMode', REFUSED, plugin({ token }, { interactiveMode: undefined })],
  ['a plugin that must have a terminal', REFUSED, plugin({ token }, { interactiveMode: 'Always' })],
  [
    'a plugin that answers in another version',
    REFUSED,
    plugin({ token }, { env: [{ name: 'ANSWER_IN', value: execApi('v1beta1') }] }),
  ],
  ['a plugin that gives a certificate', 'test', plugin({ clientCertificateData: cert, clientKeyData: key })],
  ['a plugin that gives nothing', REFUSED, plugin({})],
  ['a plugin that fails', REFUSED, plugin('process.exit(3);')],
  ['a plugin that is not installed', REFUSED, plugin({ token }, { command: 'no-such-plugin' })],
  ['a plugin beside a certificate', 'test', plugin({ token }, {}, {}, CERTIFICATE)],
  [
    'a plugin with provideClusterInfo',
    'admin',
    plugin(
      { token },
      { provideClusterInfo: true },
      {
        ...NO_CA,
        'certificate-authority': 'ca.crt',
        'tls-server-name': 'kubernetes',
        extensions: [{ name: execApi('exec'), extension: { audience: 'one' } }],
      },
    ),
  ],
  [
    'a plugin by a relative path',
    'admin',
    async (w) => {
      const answer = { apiVersion: execApi('v1beta1'), kind: 'ExecCredential', status: { token } };
      await writeFolder(w.directory, { 'bin/login': `#!/bin/sh\necho '${JSON.stringify(answer)}'` });
      await chmod(join(w.directory, 'bin/login'), 0o755);
      return given({}, { exec: { apiVersion: execApi('v1beta1'), command: 'bin/login' } });
    },
  ],

  ['another user', 'jane', as({ token, as: 'jane' })],
  [
    'another user with groups, a uid and extras',
    'zoë',
    as({
      token,
      as: 'zoë',
      'as-uid': '42',
      'as-groups': ['ops, east', 'Équipe'],
      'as-user-extra': { 'acme.example/Reason': ['one', 'two'], scopes: ['view'] },
    }),
  ],
  [
    'another user, by way of a plugin',
    'jane',
    plugin({ token }, {}, {}, { as: 'jane', 'as-groups': ['ops'] }),
  ],
  ['groups with no user', REFUSED, as({ token, 'as-groups': ['ops'] })],

  [
    'proxy-url',
    'admin',
    proxied({ login: 'me:pw' }, (url) => ({ cluster: { 'proxy-url': url }, env: { NO_PROXY: '*' } })),
  ],
  ['proxy-url with TLS', 'admin', proxied({ scheme: 'https' }, (url) => ({ cluster: { 'proxy-url': url } }))],
  [
    'proxy-url with SOCKS',
    'admin',
    proxied({ scheme: 'socks5' }, (url) => ({ cluster: { 'proxy-url': url } })),
  ],
  ['proxy-url that is no proxy', REFUSED, () => given({ 'proxy-url': 'ftp://127.0.0.1:1' })],
  ['HTTPS_PROXY', 'admin', proxied({}, (HTTPS_PROXY) => ({ cluster: FAR, env: { HTTPS_PROXY } }))],
  [
    'https_proxy with no scheme',
    'admin',
    proxied({}, (url) => ({ cluster: FAR, env: { https_proxy: url.slice(7) } })),
  ],
  [
    'HTTPS_PROXY that refuses',
    REFUSED,
    proxied({ refuse: 403 }, (HTTPS_PROXY) => ({ cluster: FAR, env: { HTTPS_PROXY } }), false),
  ],
  [
    'HTTPS_PROXY and a loopback server',
    'admin',
    proxied({}, (HTTPS_PROXY) => ({ env: { HTTPS_PROXY } }), false),
  ],
  ['HTTP_PROXY alone', 'admin', proxied({}, (HTTP_PROXY) => ({ cluster: FAR, env: { HTTP_PROXY } }), false)],
  [
    'NO_PROXY with a network',
    'admin',
    proxied(
      {},
      (HTTPS_PROXY) => ({ cluster: FAR, env: { HTTPS_PROXY, NO_PROXY: 'a.test, 0.0.0.0/8' } }),
      false,
    ),
  ],
  [
    'NO_PROXY with another port',
    'admin',
    proxied({}, (HTTPS_PROXY) => ({ cluster: FAR, env: { HTTPS_PROXY, no_proxy: '0.0.0.0:1' } })),
  ],

  ['no authority', REFUSED, () => given(NO_CA)],
  [
    'SSL_CERT_FILE',
    'admin',
    (w) => given(NO_CA, undefined, { ca: one.ca }, { SSL_CERT_FILE: join(w.directory, 'ca') }),
  ],
  [
    'SSL_CERT_DIR',
    'admin',
    (w) => given(NO_CA, undefined, { 'certs/ca': one.ca }, { SSL_CERT_DIR: join(w.directory, 'certs') }),
  ],
  [
    'SSL_CERT_FILE beside a wrong authority',
    REFUSED,
    (w) =>
      given(
        { 'certificate-authority-data': data(cert) },
        undefined,
        { ca: one.ca },
        { SSL_CERT_FILE: join(w.directory, 'ca') },
      ),
  ],
  ['insecure-skip-tls-verify', 'admin', () => given({ ...NO_CA, 'insecure-skip-tls-verify': true })],
  [
    'insecure-skip-tls-verify beside an authority',
    REFUSED,
    () => given({ 'insecure-skip-tls-verify': true }),
  ],
  [
    'an authority both in a file and inline',
    REFUSED,
    () => given({ 'certificate-authority': 'ca' }, undefined, { ca: one.ca }),
  ],
  ['tls-server-name', 'admin', () => given(FAR)],
  ['tls-server-name that is an address', 'admin', () => given({ ...FAR, 'tls-server-name': '127.0.0.1' })],
  ['a wrong tls-server-name', REFUSED, () => given({ 'tls-server-name': 'other.test' })],
  ['an address that the certificate lacks', REFUSED, () => given({ server: FAR.server })],

  [
    'a server with a path',
    'admin',
    async () => given({ server: `https://${await gateway('/k8s/clusters/c-1')}/` }),
  ],
  [
    'plain HTTP, which gets no token',
    'admin',
    async () => given({ server: `http://${await gateway('', token)}` }, { token: 'unsent' }),
  ],
  ['a server with no scheme', 'admin', async () => given({ server: await gateway('', token) }, {})],

  [
    'several files, of which the first to name a thing wins',
    'test',
    (w) => ({
      files: {
        'first/config': JSON.stringify({
          users: [{ name: 'one', user: { 'client-certificate': 'c', 'client-key': 'k' } }],
        }),
        'first/c': cert,
        'first/k': key,
        empty: '',
        second: kubeconfig(),
      },
      env: {
        KUBECONFIG: ['first/config', 'gone', 'empty', 'second']
          .map((name) => join(w.directory, name))
          .join(':'),
      },
    }),
  ],
  [
    'a file as Windows saves it',
    'admin',
    () => ({ files: { kubeconfig: `\ufeff${one.kubeconfig('one').replaceAll('\n', '\r\n')}` } }),
  ],
];

test.each(ROWS)('with %s, both are %s', async (_, user, setUp) => {
  const w = await createWorld();
  await w.commit({});
  const { files, env, seen } = await setUp(w);
  await writeFolder(w.directory, files);

  const { kubectl } = await ensureTools(['kubectl']);
  const options = { env: { ...w.env, ...env }, extendEnv: false, reject: false, stdin: 'ignore' } as const;
  const theirs = await execa(kubectl, ['auth', 'whoami', '--context=one', '--output=json'], options);
  const byKubectl = {
    user: theirs.failed ? REFUSED : JSON.parse(theirs.stdout).status.userInfo,
    seen: await seen?.(),
  };
  expect(byKubectl.user?.username, theirs.stderr).toBe(user);

  const ours = await w.start(['doctor', '--output', 'json'], env).done;
  const check = ours.json.checks.find(({ type }) => type === 'cluster');
  expect({ user: check.user, seen: await seen?.() }, check.message).toEqual(byKubectl);
  if (user === REFUSED) expect(check).toMatchObject({ status: 'failed', fix: expect.any(String) });
  expect(ours.stdout + ours.stderr).not.toContain(token);
  expect(ours.stderr).toBe('');
});
