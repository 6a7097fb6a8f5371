import { readFile } from 'node:fs/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { LIMITS } from '../../src/fleet/limits.ts';
import { basic, certificates } from './credentials.ts';
import {
  ACCOUNT,
  answer,
  APP,
  appRepository,
  createStore,
  indexOf,
  refusal,
  remote,
  serve,
  storeFor,
} from './harness.ts';

async function obtainFrom(routes, setup = {}, tls = false) {
  const server = await serve({ ...appRepository(), ...routes }, tls);
  return readFile((await storeFor(server, setup).obtain(remote(server.url))).path);
}

/** Uses each handler once, and then serves the archive. */
const atFirst =
  (...handlers) =>
  (request, response) =>
    (handlers.shift() ?? answer(200, {}, APP))(request, response);
const cutOff = (request, response) =>
  response.writeHead(200, { 'content-length': 999 }).write('x', () => request.socket.destroy());
const stall = (_request, response) => response.writeHead(200).write('x');
const paths = (server) => server.requests.map(({ path }) => path);

describe('an HTTP repository', () => {
  it.each([
    [
      'a gzip-encoded index',
      { '/index.yaml': answer(200, { 'content-encoding': 'gzip' }, gzipSync(indexOf())) },
    ],
    ['an archive labelled as gzip-encoded', { '/app.tgz': answer(200, { 'content-encoding': 'gzip' }, APP) }],
    ['a redirected index', { '/index.yaml': answer(301, { location: '/b/i' }), '/b/i': indexOf() }],
    ['no digest', { '/index.yaml': indexOf('app.tgz', '') }],
    ['server errors', { '/app.tgz': atFirst(answer(500), answer(502), answer(503)) }],
    ['a rate limit', { '/app.tgz': atFirst(answer(429, { 'retry-after': '1' })) }],
    ['a connection that is cut', { '/app.tgz': atFirst(cutOff) }],
  ])('works with %s', async (_case, routes) => {
    expect(await obtainFrom(routes)).toEqual(APP);
  });

  it('tries again when a body stalls', async () => {
    expect(
      await obtainFrom({ '/app.tgz': atFirst(stall) }, { timing: { stallMs: 500, attempts: 20 } }),
    ).toEqual(APP);
  });

  it.each([
    ['a web page', { '/index.yaml': '\n<!DOCTYPE html>' }, /is a web page.*helm repo add/],
    ['other text', { '/index.yaml': 'hello' }, 'is not a chart index'],
    ['no index', { '/index.yaml': answer(404) }, /404 Not Found.*oci:\/\//],
    ['a similar name', { '/index.yaml': indexOf().replace('app:', 'apps:') }, 'Did you mean apps?'],
    ['a lost archive', { '/app.tgz': answer(404) }, 'lists a file that is gone'],
    ['a wrong digest', { '/app.tgz': 'other' }, /has the digest .* published again/],
    ['a file URL', { '/index.yaml': indexOf('file:///app.tgz') }, 'not HTTP'],
    ['a redirect loop', { '/app.tgz': answer(302, { location: '/app.tgz' }) }, 'redirects more than'],
    ['lasting errors', { '/app.tgz': answer(503) }, '503 Service Unavailable'],
    ['a long rate limit', { '/app.tgz': atFirst(answer(429, { 'retry-after': '3600' })) }, 'rate limit'],
    [
      'a huge archive',
      { '/app.tgz': (_, out) => out.write(Buffer.alloc(LIMITS.archiveBytes + 1)) },
      '32 MiB',
    ],
    ['a huge index', { '/index.yaml': answer(200, { 'content-length': LIMITS.indexBytes + 1 }) }, '256 MiB'],
  ])('explains %s', async (_case, routes, reason) => {
    expect(await refusal(obtainFrom(routes))).toMatch(reason);
  });

  it.each([
    ['is silent', { stallMs: 50 }, 'it went silent'],
    ['passes the deadline', { deadlineMs: 50 }, 'did not deliver app 1.0.0 within'],
  ])('gives up when it %s', async (_case, timing, reason) => {
    expect(await refusal(obtainFrom({ '/app.tgz': () => undefined }, { timing }))).toMatch(reason);
  });

  it('explains that it is down', async () => {
    const server = await serve({});
    await server.close();
    expect(await refusal(storeFor(server).obtain(remote(server.url)))).toMatch(/ECONNREFUSED.*server is up/);
  });

  it('resolves a relative URL inside its folder', async () => {
    const server = await serve({ '/a/b/index.yaml': indexOf('../app.tgz'), '/a/app.tgz': APP });
    await storeFor(server).obtain(remote(`${server.url}/a/b/`));
  });

  it('does not remember a failure, or the index that led to it', async () => {
    const routes = { ...appRepository(), '/index.yaml': indexOf('app.tgz', 'abc') };
    const server = await serve(routes);
    const { obtain } = storeFor(server);
    await refusal(obtain(remote(server.url)));
    routes['/index.yaml'] = indexOf();
    await obtain(remote(server.url));
  });

  it.each([
    ['believes a fresh index', 60_000, 1],
    ['reads an older index again', 0, 2],
  ])(
    'fetches one index for many charts, and %s that lacks a version',
    async (_case, indexFreshMs, fetches) => {
      const others = ['b', 'c'].map((name) => `  ${name}:\n  - {version: 1.0.0, urls: [app.tgz]}\n`);
      const server = await serve({ ...appRepository(), '/index.yaml': indexOf() + others.join('') });
      const { obtain } = storeFor(server, { timing: { indexFreshMs } });
      await Promise.all(['app', 'b'].map((name) => obtain(remote(server.url, name))));
      await obtain(remote(server.url, 'c'));
      await refusal(obtain(remote(server.url, 'app', '2.0.0')));
      expect(paths(server).filter((path) => path === '/index.yaml')).toHaveLength(fetches);
    },
  );
});

describe('a login', () => {
  it.each([
    ['a redirect', (url) => ({ '/app.tgz': answer(302, { location: url }) })],
    ["the chart's URL", (url) => ({ '/index.yaml': indexOf(url) })],
  ])('does not follow %s to another origin', async (_case, routesTo) => {
    const other = await serve({ '/app.tgz': APP }, true);
    await obtainFrom(routesTo(`${other.url}/app.tgz`), { login: ACCOUNT }, true);
    expect(other.requests).toMatchObject([{ authorization: undefined }]);
  });

  it('of its own is used for a chart on another host', async () => {
    const other = await serve({ '/app.tgz': APP });
    const server = await serve({ '/index.yaml': indexOf(`${other.url}/app.tgz`) });
    const registries = [server, other].map(({ url, port }) => ({ url, secret: `${port}`, plainHttp: true }));
    await createStore({ registries, secrets: { read: async (name) => `token: t${name}` } }).obtain(
      remote(server.url),
    );
    expect(server.requests).toMatchObject([{ authorization: `Bearer t${server.port}` }]);
    expect(other.requests).toMatchObject([{ authorization: `Bearer t${other.port}` }]);
  });

  it('follows a redirect within its origin', async () => {
    const server = await serve({ ...appRepository(), '/app.tgz': answer(307, { location: 'b' }), '/b': APP });
    await storeFor(server, { login: ACCOUNT }).obtain(remote(server.url));
    expect(server.requests.at(-1)).toMatchObject({ path: '/b', authorization: basic(ACCOUNT) });
  });

  it('may be a client certificate', async () => {
    const server = await serve(appRepository(), 'mutual');
    await refusal(storeFor(server).obtain(remote(server.url)));
    await storeFor(server, { login: await certificates() }).obtain(remote(server.url));
  });

  it('in a URL stays out of messages', async () => {
    const other = await serve({ '/app.tgz': answer(403, {}, 'canary') });
    const location = `http://user:canary@127.0.0.1:${other.port}/app.tgz?signature=canary`;
    const message = await refusal(obtainFrom({ '/app.tgz': answer(302, { location }) }, { login: ACCOUNT }));
    expect(message).toMatch(`${other.url}/app.tgz answered 403 Forbidden. The login for`);
    expect(message).not.toMatch('canary');
  });
});

it('never goes from HTTPS to HTTP, even with plainHttp', async () => {
  const plain = await serve({ '/app.tgz': APP });
  const server = await serve({ '/index.yaml': answer(302, { location: plain.url }) }, true);
  const { obtain } = storeFor(server, {
    registries: [{ url: server.url, secret: 'login', plainHttp: true }],
  });
  expect(await refusal(obtain(remote(server.url)))).toMatch('from HTTPS to plain HTTP');
  expect(plain.requests).toEqual([]);
});
