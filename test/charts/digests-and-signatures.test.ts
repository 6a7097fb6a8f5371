import { describe, expect, test } from 'vitest';
import { sha256 } from '../../src/json.ts';
import { fleet, refusalsOf } from '../fleet/harness.ts';
import { chartFiles, rendered } from './charts.ts';
import { createSigner } from './cosign.ts';
import {
  APP,
  appRepository,
  closing,
  createStore,
  folderOf,
  refusal,
  remote,
  serve,
  storeFor,
} from './harness.ts';
import { startOciRegistry } from './oci-registry.ts';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';

async function registryWithApp() {
  const host = await closing(startOciRegistry());
  const publish = async (version: string, metadata = {}) =>
    host.publish(await folderOf(chartFiles('app', version, metadata)));
  await publish('1.0.0');
  const manifest = (reference: string, init = {}) =>
    fetch(`http://127.0.0.1:${host.port}/v2/charts/app/manifests/${reference}`, {
      headers: { accept: MANIFEST, 'content-type': MANIFEST },
      ...init,
    });
  const digestOf = async (tag: string) => `sha256:${sha256(await (await manifest(tag)).text())}`;
  return { ...host, publish, manifest, digestOf, entry: { url: host.url, plainHttp: true } };
}

test("in a registry, a chart's digest is that of its manifest, and a tag that has moved is refused", async () => {
  const host = await registryWithApp();
  const chart = { ...remote(host.url), digest: await host.digestOf('1.0.0') };
  expect((await storeFor(host).obtain(chart)).location).toMatchObject({ ref: { digest: chart.digest } });

  await host.publish('1.0.0', { description: 'Another.' });

  expect(await refusal(storeFor(host).obtain(chart))).toContain(
    `has the digest ${await host.digestOf('1.0.0')}, but git pins ${chart.digest}`,
  );
});

test('in a repository it is that of its archive, even where the cache has that version', async () => {
  const host = await serve(appRepository());
  const { obtain } = storeFor(host);
  expect(
    await rendered((await obtain({ ...remote(host.url), digest: `sha256:${sha256(APP)}` })).path),
  ).toEqual(['app-1.0.0']);
  await obtain(remote(host.url));
  expect(await refusal(obtain({ ...remote(host.url), digest: `sha256:${sha256('other')}` }))).toContain(
    'but git pins',
  );
});

describe.each([
  ['a bundle', []],
  ['the older format', ['--new-bundle-format=false']],
])('with signatures as %s', (_, flags) => {
  test('a chart is taken only once the right key has signed it', async () => {
    const [host, ours, theirs] = await Promise.all([registryWithApp(), createSigner(), createSigner()]);
    const unchecked = createStore({ registries: [host.entry] });
    await unchecked.obtain(remote(host.url));
    // Neither the cache nor a closer entry lifts the rule.
    const registries = [
      { ...host.entry, cosign: { key: ours.key } },
      { ...host.entry, url: `${host.url}/app` },
    ];
    const obtain = (version = '1.0.0') =>
      createStore({ registries, cacheDir: unchecked.cacheDir }).obtain(remote(host.url, 'app', version));

    expect(await refusal(obtain())).toContain('app:1.0.0 is not signed');
    await theirs.sign(`${host.url}/app:1.0.0`, ...flags);
    await ours.attest(`${host.url}/app:1.0.0`);
    expect(await refusal(obtain())).toContain(
      'has no signature that the key of its registries entry verifies',
    );
    await ours.sign(`${host.url}/app:1.0.0`, ...flags);
    expect((await obtain()).location).toMatchObject({ ref: { digest: await host.digestOf('1.0.0') } });
  });
});

test('a signature that was copied from another chart is refused', async () => {
  const [host, ours] = await Promise.all([registryWithApp(), createSigner()]);
  await host.publish('2.0.0');
  await ours.sign(`${host.url}/app:1.0.0`, '--new-bundle-format=false');
  const tagOf = async (version: string) => `${(await host.digestOf(version)).replace(':', '-')}.sig`;
  await host.manifest(await tagOf('2.0.0'), {
    method: 'PUT',
    body: await (await host.manifest(await tagOf('1.0.0'))).text(),
  });

  const { obtain } = createStore({ registries: [{ ...host.entry, cosign: { key: ours.key } }] });

  expect(await refusal(obtain(remote(host.url, 'app', '2.0.0')))).toContain('has no signature that');
});

test.each([
  ['oci://example.com', {}, 'cosign.pub does not exist'],
  [
    'oci://example.com',
    { 'cosign.pub': '-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----' },
    'cosign.pub is not a public key',
  ],
  ['https://example.com', {}, 'works only in an OCI registry'],
])('cosign on %s is refused: %#', async (url, files, message) => {
  const refused = await refusalsOf({
    'fermata.yaml': fleet(`registries: [{url: "${url}", cosign: {key: cosign.pub}}]`),
    ...files,
  });
  expect(refused).toEqual({ commit: [expect.stringContaining(message)] });
});
