import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { Http } from '../../src/http/http.ts';
import { systemAuthorities } from '../../src/http/trust.ts';
import { certificates } from '../charts/credentials.ts';
import { answer, closing, folderOf, serve, temporaryFolder } from '../charts/harness.ts';
import { startForwardProxy } from '../testbed/forward-proxy.ts';
import { listenOnLoopback } from '../testbed/loopback.ts';

const text = async (http: Http, url: string, more = {}) =>
  (await http.request(new URL(url), more)).body.toString();
const fetched = async (http: Http, url: string, more = {}) => (await http.fetch(url, {}, more)).text();
const failure = (result: Promise<unknown>): Promise<any> => result.then(expect.unreachable, (error) => error);

async function trusting() {
  const SSL_CERT_FILE = join(temporaryFolder(), 'ca.pem');
  await writeFile(SSL_CERT_FILE, (await certificates()).ca);
  return { SSL_CERT_FILE };
}

describe.each([
  ['request', text],
  ['fetch', fetched],
])('%s', (_, get) => {
  it.each([
    ['http', 'https', 'me:p%40ss'],
    ['http', 'http', 'me:p%40ss'],
    ['https', 'https', undefined],
    ['socks5', 'https', undefined],
    ['socks5', 'http', undefined],
  ] as const)('goes through an %s proxy to an %s server', async (scheme, to, login) => {
    const server = await serve({ '/a': 'hello' }, to === 'https');
    const proxy = await startForwardProxy({ scheme, login: login && 'me:p@ss', tls: await certificates() });
    const address = `${scheme}://${login ? `${login}@` : ''}127.0.0.1:${proxy.port}`;
    const http = new Http({ ...(await trusting()), [`${to}_proxy`]: address });
    expect(await get(http, `${to}://charts.test:${server.port}/a`)).toBe('hello');
    expect(proxy.asked).toEqual([`charts.test:${server.port}`]);
  });

  it.each([
    ['https', 407, 'proxy-login'],
    ['http', 407, 'proxy-login'],
    ['https', 403, 'proxy-refusal'],
    ['https', 502, 'other'],
  ])('to %s names the proxy that answers %s, and not its login', async (to, refuse, fault) => {
    const proxy = await startForwardProxy({ refuse, login: 'me:canary' });
    const error = await failure(get(new Http({ [`${to}_proxy`]: proxy.url }), `${to}://charts.test/`));
    const message = `refused with status ${refuse}, through the proxy 127.0.0.1:${proxy.port}`;
    expect(error).toMatchObject({ fault, message, hint: expect.any(String) });
    expect(inspect(error, { depth: 10 })).not.toMatch('canary');
  });

  it.each([
    ['is down', 'proxy-down', async () => 'http://127.0.0.1:2'],
    ['has no TLS', 'proxy-tls', async () => (await startForwardProxy()).url.replace('http', 'https')],
    [
      'has an unknown authority',
      'proxy-tls',
      async () => (await startForwardProxy({ scheme: 'https', tls: await certificates() })).url,
    ],
  ])('does not blame the server for a proxy that %s', async (_, fault, address) => {
    expect(
      await failure(get(new Http({ HTTPS_PROXY: await address() }), 'https://charts.test')),
    ).toMatchObject({ fault });
  });

  it('ends on time, and on a signal, while a proxy keeps silent', async () => {
    const silent = await closing(listenOnLoopback(createServer()));
    const http = new Http({ HTTPS_PROXY: `127.0.0.1:${silent.port}` }, { connectMs: 600_000 });
    expect(await failure(get(http, 'https://charts.test', { timeoutMs: 20 }))).toMatchObject({
      fault: 'timeout',
    });
    const signal = AbortSignal.timeout(20);
    expect(await failure(get(http, 'https://charts.test', { signal }))).toBe(signal.reason);
    http.destroy();
  });

  it('refuses an answer that breaks off', async () => {
    const server = await serve({
      '/': (_, out) => out.writeHead(200, { 'content-length': 9 }).write('half', () => out.destroy()),
    });
    expect(await failure(get(new Http({}), server.url))).toMatchObject({ fault: 'cut-off' });
  });

  it('says how to trust a private authority', async () => {
    const error = await failure(get(new Http({}), (await serve({}, true)).url));
    expect(error).toMatchObject({ isTransient: false, hint: expect.stringContaining('SSL_CERT_FILE') });
  });
});

it("chooses anew for a redirect's host whether to take the proxy", async () => {
  const [proxy, far] = [await startForwardProxy(), await serve({ '/': 'far' })];
  const near = await serve({ '/': answer(302, { location: `http://charts.test:${far.port}/` }) });
  expect(await fetched(new Http({ HTTP_PROXY: proxy.url }), near.url)).toBe('far');
  expect(proxy.asked).toEqual([`charts.test:${far.port}`]);
});

it('holds a compressed answer to its limit once it is unpacked', async () => {
  const server = await serve({
    '/': answer(200, { 'content-encoding': 'gzip' }, gzipSync('a'.repeat(5000))),
  });
  const get = (maxBytes: number) =>
    text(new Http({}), server.url, { maxBytes, headers: { 'accept-encoding': 'gzip' } });
  expect(await get(5000)).toHaveLength(5000);
  expect(await failure(get(4999))).toMatchObject({ fault: 'too-large' });
});

describe("the system's authorities", () => {
  it.each(['SSL_CERT_FILE', 'SSL_CERT_DIR', 'NODE_EXTRA_CA_CERTS'])('include those of %s', async (name) => {
    const server = await serve({ '/': 'hello' }, true);
    const saved = `\ufeff# Ours\r\n${server.ca?.replaceAll('\n', '\r\n')}`;
    const folder = await folderOf({ 'ours.crt': saved, README: 'no certificate', 'old/empty': '' });
    const env = { [name]: name.endsWith('DIR') ? `/none:${folder}` : join(folder, 'ours.crt') };
    expect(await text(new Http(env), server.url)).toBe('hello');
    expect(systemAuthorities(env).length).toBeGreaterThan(rootCertificates.length);
  });

  it('are only those named, if both the file and the folders are', async () => {
    const env = { ...(await trusting()), SSL_CERT_DIR: temporaryFolder() };
    expect(systemAuthorities(env)).toEqual([(await certificates()).ca.trim()]);
  });

  it('are not asked when a client has its own', async () => {
    const http = new Http(await trusting(), { onlyCa: rootCertificates[0] });
    expect(await failure(text(http, (await serve({}, true)).url))).toMatchObject({
      fault: 'unknown-authority',
    });
  });
});

it.each([
  { method: 'GET', body: undefined },
  { method: 'DELETE', body: '{}' },
])('sends one $method after another over one connection', async (request) => {
  const server = await serve({ '/': (request, response) => response.end(String(request.socket.remotePort)) });
  const http = new Http({});
  const ports = new Set<string>();
  for (let n = 0; n < 4; n++) ports.add(String((await http.request(new URL(server.url), request)).body));
  expect(ports.size).toBe(1);
});
