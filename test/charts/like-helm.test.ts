import { readdir, readFile } from 'node:fs/promises';
import { request as forward } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { explain } from '../../src/errors.ts';
import { sha256 } from '../../src/json.ts';
import { startForwardProxy, type ProxyOptions } from '../testbed/forward-proxy.ts';
import { ensureTools } from '../testbed/tools.ts';
import { chartFiles, withFolder, writeFolder } from './charts.ts';
import { basic, certificates } from './credentials.ts';
import {
  ACCOUNT,
  answer,
  APP,
  closing,
  createStore,
  folderOf,
  remote,
  serve,
  type Routes,
} from './harness.ts';
import { startOciRegistry, type OciRegistry } from './oci-registry.ts';
import { startWebServer } from './web-server.ts';

/** One place and one login, which each program is given in its own way. */
interface Setup {
  repo: string;
  version?: string;
  login?: { username?: string; password?: string; ca?: string; cert?: string; key?: string };
  /** The entry of a Docker config for the registry's host. */
  docker?: object;
  /** More of Fermata's `registries` entry. */
  entry?: object;
  env?: Record<string, string>;
}
type Row = [situation: string, isAccepted: boolean, setUp: () => Promise<Setup>];

const isPlain = ({ repo }: Setup) => repo.startsWith('http:') || repo === plain.url;
const dockerConfig = ({ repo, docker }: Setup) => ({ auths: docker ? { [new URL(repo).host]: docker } : {} });

async function byHelm(setup: Setup) {
  const { repo, version = '1.0.0', login: { username, password, ...pems } = {}, env } = setup;
  const home = await folderOf({
    ...pems,
    '.docker/config.json': JSON.stringify(dockerConfig(setup)),
    'out/.keep': '',
  });
  const flags = [
    ...(repo.startsWith('oci:')
      ? [`${repo}/app`, `--plain-http=${isPlain(setup)}`]
      : ['app', `--repo=${repo}`]),
    ...(username ? [`--username=${username}`, `--password=${password}`] : []),
    ...Object.keys(pems).map((name) => `--${name}-file=${join(home, name)}`),
  ];
  const options = { cwd: join(home, 'out'), env: { ...env, HOME: home }, extendEnv: false, reject: false };
  const { failed, stderr } = await execa(
    (await ensureTools(['helm'])).helm,
    ['pull', `--version=${version}`, ...flags],
    options,
  );
  const [archive = ''] = (await readdir(options.cwd)).filter((name) => name.endsWith('.tgz'));
  return { digest: failed ? undefined : sha256(await readFile(join(options.cwd, archive))), said: stderr };
}

async function byFermata(setup: Setup) {
  const { repo, version, login, docker, entry, env = {} } = setup;
  const registries = [{ url: repo, secret: 'login', plainHttp: isPlain(setup), ...entry }];
  const { obtain } = createStore({ registries, env, login: docker ? dockerConfig(setup) : { ...login } });
  return obtain(remote(repo, 'app', version)).then(
    async ({ path }) => ({ digest: sha256(await readFile(path)), said: '' }),
    (error) => ({ digest: undefined, said: explain(error) }),
  );
}

const index = (listing: object = {}) =>
  JSON.stringify({
    apiVersion: 'v1',
    entries: {
      app: [
        {
          apiVersion: 'v2',
          name: 'app',
          version: '1.0.0',
          urls: ['app.tgz'],
          digest: sha256(APP),
          ...listing,
        },
      ],
    },
  });
const repository =
  (routes: Routes = {}, more: Partial<Setup> = {}, tls?: boolean | 'mutual') =>
  async (): Promise<Setup> => ({
    repo: (await serve({ '/index.yaml': index(), '/app.tgz': APP, ...routes }, tls)).url,
    ...more,
  });
const guarded = (body: string | Buffer) => (request, response) =>
  response.writeHead(request.headers.authorization === basic(ACCOUNT) ? 200 : 401).end(body);
const PRIVATE = { '/index.yaml': guarded(index()), '/app.tgz': guarded(APP) };

const trusting = (name: string, setUp: () => Promise<Setup>) => async () => {
  const [setup, folder] = [await setUp(), await folderOf({ 'ca.pem': (await certificates()).ca })];
  return {
    ...setup,
    env: { ...setup.env, [name]: name === 'SSL_CERT_DIR' ? folder : join(folder, 'ca.pem') },
  };
};
const withLogin = (login: (pems: any) => object, setUp: () => Promise<Setup>) => async () => ({
  ...(await setUp()),
  login: login(await certificates()),
});
/** Only the proxy knows where `charts.test` is. */
const behindProxy = (options: ProxyOptions, setUp: () => Promise<Setup>, address = (url: string) => url) =>
  trusting('SSL_CERT_FILE', async () => {
    const [setup, proxy] = [
      await setUp(),
      await startForwardProxy({ ...options, tls: await certificates() }),
    ];
    const name = setup.repo.startsWith('http:') ? 'HTTP_PROXY' : 'HTTPS_PROXY';
    return {
      ...setup,
      repo: setup.repo.replace('127.0.0.1', 'charts.test'),
      env: { [name]: address(proxy.url) },
    };
  });

let plain: OciRegistry;
let secure: OciRegistry;
beforeAll(async () => {
  [plain, secure] = await Promise.all([startOciRegistry(), startOciRegistry({ auth: ACCOUNT, tls: true })]);
  const publish = (registry: OciRegistry, version: string) =>
    withFolder(async (folder) => registry.publish(await writeFolder(folder, chartFiles('app', version))));
  await Promise.all([
    publish(secure, '1.0.0'),
    ...['1.0.0', 'v2.0.0', '3.0.0+b7', '4.0.0'].map((version) => publish(plain, version)),
  ]);
  await plain.wrapInIndex('app', '4.0.0');
}, 120_000);
afterAll(() => Promise.all([plain.close(), secure.close()]));

const inPlain = (version: string) => async () => ({ repo: plain.url, version });
const inSecure = (more: Partial<Setup>) => async () => ({ repo: secure.url, ...more });

/** The registry behind a token service, which takes the password, or an identity token as Azure's does. */
const withTokens = (docker: object) =>
  trusting('SSL_CERT_FILE', async () => {
    const server = await closing(
      startWebServer(async (request, response) => {
        const { method, url: path = '', headers } = request;
        if (path.startsWith('/token')) {
          const form = Object.fromEntries(new URLSearchParams(await text(request)));
          const isRefresh =
            form.grant_type === 'refresh_token' &&
            form.refresh_token === 'identity' &&
            form.service === 'hub';
          const isKnown =
            method === 'POST'
              ? isRefresh && form.scope === 'repository:charts/app:pull'
              : headers.authorization === basic(ACCOUNT);
          return response.writeHead(isKnown ? 200 : 401).end('{"access_token": "granted"}');
        }
        if (headers.authorization !== 'Bearer granted')
          return response
            .writeHead(401, { 'www-authenticate': `Bearer realm="${server.url}/token",service="hub"` })
            .end();
        forward({ host: '127.0.0.1', port: plain.port, method, path, headers }, (found) =>
          found.pipe(response.writeHead(found.statusCode ?? 502, found.headers)),
        ).end();
      }, true),
    );
    return { repo: `oci://127.0.0.1:${server.port}/charts`, docker };
  });
const auth = btoa(`${ACCOUNT.username}:${ACCOUNT.password}`);
const WRONG_DIGEST = { '/index.yaml': index({ digest: sha256('other') }) };

const ROWS: Row[] = [
  ['a public repository', true, repository()],
  ['a repository with a login', true, repository(PRIVATE, { login: ACCOUNT })],
  [
    'a repository with a wrong login',
    false,
    repository(PRIVATE, { login: { ...ACCOUNT, password: 'wrong' } }),
  ],
  ['a repository with no login', false, repository(PRIVATE)],
  ['an unknown authority', false, repository({}, {}, true)],
  ['an authority of its own', true, withLogin(({ ca }) => ({ ca }), repository({}, {}, true))],
  ['an authority in SSL_CERT_FILE', true, trusting('SSL_CERT_FILE', repository({}, {}, true))],
  ['an authority in SSL_CERT_DIR', true, trusting('SSL_CERT_DIR', repository({}, {}, true))],
  ['a client certificate', true, withLogin((pems) => pems, repository({}, {}, 'mutual'))],
  ['no client certificate', false, withLogin(({ ca }) => ({ ca }), repository({}, {}, 'mutual'))],
  ['HTTPS_PROXY with a login', true, behindProxy({ login: 'me:pw' }, repository({}, {}, true))],
  [
    'HTTPS_PROXY with a wrong login',
    false,
    behindProxy({ login: 'me:pw' }, repository({}, {}, true), (url) => url.replace('pw', 'no')),
  ],
  ['HTTPS_PROXY with TLS', true, behindProxy({ scheme: 'https' }, repository({}, {}, true))],
  ['HTTPS_PROXY with SOCKS', true, behindProxy({ scheme: 'socks5' }, repository({}, {}, true))],
  ['HTTP_PROXY', true, behindProxy({ login: 'me:pw' }, repository(PRIVATE, { login: ACCOUNT }))],
  [
    'an archive behind a redirect',
    true,
    repository({ '/app.tgz': answer(302, { location: '/b.tgz' }), '/b.tgz': APP }),
  ],
  [
    'an archive that is labelled as gzip-encoded',
    true,
    repository({ '/app.tgz': answer(200, { 'content-encoding': 'gzip' }, APP) }),
  ],
  ['an archive that is gone', false, repository({ '/app.tgz': answer(404) })],
  ['an index with no digest', true, repository({ '/index.yaml': index({ digest: undefined }) })],
  [
    'a wrong digest, under verifyDigests: false',
    true,
    repository(WRONG_DIGEST, { entry: { verifyDigests: false } }),
  ],
  ['an index that writes a v', true, repository({ '/index.yaml': index({ version: 'v1.0.0' }) })],
  ['a version that the index lacks', false, repository({}, { version: '9.0.0' })],
  ['a web page', false, repository({ '/index.yaml': '<html></html>' })],

  ['a public registry', true, inPlain('1.0.0')],
  ['a tag with a v', true, inPlain('v2.0.0')],
  ['a tag with a build', true, inPlain('3.0.0+b7')],
  ['a tag that points to an index', true, inPlain('4.0.0')],
  ['a tag that does not exist', false, inPlain('9.0.0')],
  ['a registry with a login', true, withLogin(({ ca }) => ({ ca, ...ACCOUNT }), inSecure({}))],
  ['a registry with no login', false, withLogin(({ ca }) => ({ ca }), inSecure({}))],
  ['a registry with an unknown authority', false, inSecure({ login: ACCOUNT })],
  ['a registry with a Docker config', true, trusting('SSL_CERT_FILE', inSecure({ docker: { auth } }))],
  ['a registry behind HTTPS_PROXY', true, behindProxy({}, inSecure({ login: ACCOUNT }))],
  ['a token service and a password', true, withTokens({ auth })],
  [
    'a token service and an identitytoken',
    true,
    withTokens({ auth: btoa('00000000-0000:'), identitytoken: 'identity' }),
  ],
  ['a token service and a wrong identitytoken', false, withTokens({ auth, identitytoken: 'revoked' })],
  ['a registrytoken', true, withTokens({ registrytoken: 'granted' })],
];

test.each(ROWS)('with %s, Helm and Fermata both get the chart: %s', async (_, isAccepted, setUp) => {
  const setup = await setUp();
  const [helm, fermata] = [await byHelm(setup), await byFermata(setup)];
  expect(helm.digest !== undefined, helm.said).toBe(isAccepted);
  expect(fermata.digest, fermata.said).toBe(helm.digest);
});

test.each([
  ['a wrong digest', repository(WRONG_DIGEST), /set verifyDigests: false in a registries entry for http:/],
  ['plain HTTP', repository({}, { entry: { plainHttp: false } }), /plainHttp: true/],
])('%s is taken by Helm alone, and Fermata names the setting that allows it', async (_, setUp, fix) => {
  const setup = await setUp();
  expect([(await byHelm(setup)).digest, (await byFermata(setup)).said]).toEqual([
    sha256(APP),
    expect.stringMatching(fix),
  ]);
});
