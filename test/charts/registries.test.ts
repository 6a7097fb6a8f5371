import { readFile } from 'node:fs/promises';
import { describe, expect, it } from 'vitest';
import { sha256 } from '../../src/json.ts';
import { basic } from './credentials.ts';
import { ACCOUNT, answer, APP, createStore, indexOf, refusal, remote, serve, storeFor } from './harness.ts';

// What hosted registries do and docker-registry alone does not.

const MANIFEST = '/v2/charts/app/manifests/1.0.0';
const BLOB = `/v2/charts/app/blobs/sha256:${sha256(APP)}`;
const manifestOf = (mediaType = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip') =>
  JSON.stringify({ layers: [{ mediaType, digest: `sha256:${sha256(APP)}` }] });

async function registryWith(routes = {}, tls = false) {
  const server = await serve({ [MANIFEST]: manifestOf(), [BLOB]: APP, ...routes }, tls);
  return { ...server, url: `oci://127.0.0.1:${server.port}/charts` };
}

const pull = async (registry, setup = {}) =>
  readFile((await storeFor(registry, setup).obtain(remote(registry.url))).path);

const guarded = (challenge, wanted, body) => (request, response) =>
  request.headers.authorization === wanted
    ? response.end(body)
    : response.writeHead(401, { 'www-authenticate': challenge }).end();

function bearerRoutes(realm) {
  const challenge = `Basic realm="x", Bearer realm="${realm}",service="hub",scope="repository:a:pull,push"`;
  return {
    [MANIFEST]: guarded(challenge, 'Bearer granted', manifestOf()),
    [BLOB]: guarded(challenge, 'Bearer granted', APP),
  };
}

describe('a bearer challenge', () => {
  it.each([
    ['anonymously', true, {}, undefined],
    ['with the login, at a realm named over HTTPS', true, ACCOUNT, basic(ACCOUNT)],
    ['without the login, at a realm named over HTTP', false, ACCOUNT, undefined],
  ])('is met %s', async (_case, tls, login, authorization) => {
    const realm = await serve({ '/token': '{"token": "granted"}' }, tls);
    expect(await pull(await registryWith(bearerRoutes(`${realm.url}/token`), tls), { login })).toEqual(APP);
    const path = '/token?service=hub&scope=repository%3Acharts%2Fapp%3Apull';
    expect(realm.requests).toEqual([{ method: 'GET', path, authorization }]);
  });

  it("is met with the login at the registry's own origin", async () => {
    const token = guarded('', basic(ACCOUNT), '{"access_token": "granted"}');
    const registry = await registryWith({ ...bearerRoutes('/token'), '/token': token });
    expect(await pull(registry, { login: ACCOUNT })).toEqual(APP);
  });

  it.each([
    ['is posted to a realm named over HTTPS', true, 'POST'],
    ['is kept from a realm named over HTTP', false, 'GET'],
  ])('is met with an identity token, which %s', async (_case, tls, method) => {
    const realm = await serve({ '/token': '{"access_token": "granted"}' }, tls);
    await pull(await registryWith(bearerRoutes(`${realm.url}/token`), tls), {
      login: { identityToken: 'canary' },
    });
    expect(realm.requests).toEqual([{ method, path: '/token', authorization: undefined }]);
  });

  it('is not needed with a token', async () => {
    expect(await pull(await registryWith(bearerRoutes('/none')), { login: { token: 'granted' } })).toEqual(
      APP,
    );
  });

  it('cannot lead from HTTPS to HTTP', async () => {
    const realm = await serve({});
    const registry = await registryWith(bearerRoutes(realm.url), true);
    expect(await refusal(pull(registry, { login: ACCOUNT }))).toMatch('from HTTPS to plain HTTP');
    expect(realm.requests).toEqual([]);
  });

  it('from a host that the registry redirected to is not met', async () => {
    const other = await serve(
      { '/blob': answer(401, { 'www-authenticate': 'Bearer realm="/token"' }) },
      true,
    );
    const registry = await registryWith({ [BLOB]: answer(307, { location: `${other.url}/blob` }) }, true);
    await refusal(pull(registry, { login: ACCOUNT }));
    expect(other.requests).toMatchObject([{ path: '/blob', authorization: undefined }]);
  });
});

describe('an OCI registry', () => {
  it('may redirect to storage, which gets no token', async () => {
    const storage = await serve({ '/blob': APP });
    const registry = await registryWith({ [BLOB]: answer(307, { location: `${storage.url}/blob` }) });
    expect(await pull(registry, { login: { token: 'granted' } })).toEqual(APP);
    expect(storage.requests).toMatchObject([{ authorization: undefined }]);
  });

  it('may use the old media type', async () => {
    expect(await pull(await registryWith({ [MANIFEST]: manifestOf('application/tar+gzip') }))).toEqual(APP);
  });

  it('may list its tags in pages', async () => {
    const registry = await registryWith({
      [MANIFEST]: answer(404),
      '/v2/charts/app/tags/list': answer(200, { link: '<list?last=a>; rel="next"' }, '{"tags": ["a"]}'),
      '/v2/charts/app/tags/list?last=a': '{"tags": ["1.0.0_b1"]}',
      [`${MANIFEST}_b1`]: manifestOf(),
    });
    expect(await pull(registry)).toEqual(APP);
  });

  it.each([APP, manifestOf()])('may be named by an index (digest %#)', async (digested) => {
    const registry = await registryWith();
    const server = await serve({ '/index.yaml': indexOf(`${registry.url}/app:1.0.0`, sha256(digested)) });
    const registries = [server, registry].map(({ url }) => ({ url, plainHttp: true }));
    expect(await readFile((await createStore({ registries }).obtain(remote(server.url))).path)).toEqual(APP);
  });

  it.each([
    ['a wrong digest', { [BLOB]: 'other' }, 'but was published with sha256:'],
    ['an image', { [MANIFEST]: manifestOf('application/vnd.oci.image.layer.v1.tar') }, 'is not a Helm chart'],
    ['an index of nothing', { [MANIFEST]: '{"manifests": []}' }, 'is not a Helm chart'],
    ['a web page', { [MANIFEST]: '<html>' }, 'did not answer with a manifest'],
  ])('explains %s', async (_case, routes, reason) => {
    expect(await refusal(pull(await registryWith(routes)))).toMatch(reason);
  });

  it('with ecr: true gets its login from ecrLogin', async () => {
    const registry = await registryWith({ [MANIFEST]: guarded('Basic', basic(ACCOUNT), manifestOf()) });
    const registries = [{ url: registry.url, ecr: true, plainHttp: true }];
    expect(await refusal(pull(registry, { registries }))).toMatch('cannot log in to Amazon ECR');
    const ecrLogin = async (host) => (host === `127.0.0.1:${registry.port}` ? ACCOUNT : undefined);
    expect(await pull(registry, { registries, ecrLogin })).toEqual(APP);
  });
});
