import { describe, expect, test } from 'vitest';
import { explain } from '../../src/errors.ts';
import { registry } from '../../src/fleet/documents.ts';
import { sha256 } from '../../src/json.ts';
import { Redactor } from '../../src/redactor.ts';
import { SourceStore } from '../../src/sources/source-store.ts';
import { chartFiles } from '../charts/charts.ts';
import { basic } from '../charts/credentials.ts';
import { ACCOUNT, answer, serve, temporaryFolder, type Routes } from '../charts/harness.ts';
import { fleet as fleetFile, profile, repository } from '../fleet/harness.ts';
import { planBetween } from '../preview/planning.ts';
import { loadBase } from '../../src/fleet/load-fleet.ts';
import { memoryTree } from '../fleet/harness.ts';
import { createFleet, map, sourceRepository } from './harness.ts';

const TEXT = map('a');
const DIGEST = `sha256:${sha256(TEXT)}`;
const COMMIT = 'a'.repeat(40);

function storeFor(...entries: object[]) {
  const timing = { backoffMs: 1, stallMs: 300, deadlineMs: 5000 };
  const store = new SourceStore({
    cacheDir: temporaryFolder(),
    env: {},
    timing,
    secrets: { read: async () => JSON.stringify(ACCOUNT) },
  });
  const request = {
    registries: entries.map((entry) => registry.parse(entry)),
    redactor: new Redactor(),
    signal: new AbortController().signal,
  };
  return {
    file: (url: string) => store.file({ url, digest: DIGEST }, request),
    repository: (git: string, commit = COMMIT) => store.repository({ git, ref: commit, commit }, request),
  };
}
const failure = (result: Promise<unknown>) => result.then(() => 'no error', explain);

const TROUBLE: [string, Routes[string], RegExp][] = [
  ['is down', (request) => void request.socket.destroy(), /Cannot fetch/],
  ['answers 503', answer(503), /answered 503/],
  ['is silent', () => undefined, /Cannot fetch .*(timeout|no answer|silent|nothing)/i],
  [
    'never ends',
    (_, response) =>
      response.writeHead(200).on(
        'close',
        clearInterval.bind(
          null,
          setInterval(() => response.write('0'), 50),
        ),
      ),
    /did not deliver within 5 s/,
  ],
  ['is too large', answer(200, { 'content-length': 200 * 1024 ** 2 }, 'a'), /over the limit of (16|100) MiB/],
  ['wants a login', answer(401), /answered 401.*add its address to registries/],
];

test.each<[string, Routes[string], RegExp]>([
  ...TROUBLE,
  ['is empty', ' \n', /is empty/],
  ['is a web page', '<!DOCTYPE html><html>', /is a web page/],
  ['has other content', `${TEXT} `, /but fermata.lock pins sha256:.*fermata lock --update http/],
])('an address that %s is a clear error', async (_, route, message) => {
  const { url } = await serve({ '/a.yaml': route });
  expect(await failure(storeFor({ url, plainHttp: true }).file(`${url}/a.yaml`))).toMatch(message);
});

test.each(TROUBLE)('a git server that %s is a clear error', async (_, route, message) => {
  const { url } = await serve({ '/a.git/info/refs': route });
  expect(await failure(storeFor({ url, plainHttp: true }).repository(`${url}/a.git`))).toMatch(message);
});

test('a pinned commit that the server has lost is a clear error', async () => {
  const git = await sourceRepository({ 'a.yaml': TEXT });
  expect(await failure(storeFor(git.entry).repository(git.url))).toMatch(
    /cannot fetch a{40} from .*that the commit is on it/s,
  );
});

test.each([
  ['no such folder', 'bsae', /bsae does not exist, in .* of http/],
  ['no manifests', 'docs', /docs has no manifests/],
  ['a kustomization that builds nothing', 'none', /none has no manifests/],
])('a git source with %s is an error, and no empty entry', async (_, path, message) => {
  const git = await sourceRepository({
    'docs/README.md': 'Text.',
    'none/kustomization.yaml': 'resources: []',
  });
  const fleet = await createFleet({
    registries: [git.entry],
    config: [{ git: git.url, ref: git.first, path }],
  });
  await expect(fleet.objects()).rejects.toThrow(message);
});

test.each([
  [
    'an address with only comments',
    (web: string) => `${web}/comments.yaml`,
    'comments.yaml has no manifests',
  ],
  ['a base with no resources', (_: string, git: string) => `${git}//none`, '//none has no manifests'],
  ['a base whose files are blank', (_: string, git: string) => `${git}//blank`, '//blank has no manifests'],
  ['an encrypted address', (web: string) => `${web}/sealed.yaml`, 'is encrypted'],
])('%s is an error, even beside other resources', async (_, reference, message) => {
  const web = await serve({
    '/comments.yaml': '---\n# Moved.\n',
    '/sealed.yaml': 'sops:\n  mac: ENC[AES256_GCM,data:eA==]\n',
  });
  const git = await sourceRepository({
    'none/kustomization.yaml': 'resources: []',
    'blank/kustomization.yaml': 'resources: [a.yaml]',
    'blank/a.yaml': '\n',
  });
  const fleet = await createFleet({
    registries: [git.entry, { url: web.url, plainHttp: true }],
    config: ['prod'],
    files: {
      'prod/kustomization.yaml': `resources: [a.yaml, "${reference(web.url, git.url)}"]`,
      'prod/a.yaml': TEXT,
    },
  });
  expect((await fleet.run('lock')).output + (await fleet.run('render')).output).toContain(message);
  await expect(fleet.objects()).rejects.toThrow();
});

test('plain HTTP needs an entry, and a login goes to the address of its entry alone', async () => {
  const git = await sourceRepository({ 'a.yaml': TEXT }, { auth: ACCOUNT });
  const elsewhere = await serve({ '/a.yaml': TEXT });
  const web = await serve({
    '/own/a.yaml': answer(302, { location: `${elsewhere.url}/a.yaml` }),
    '/other/a.yaml': TEXT,
  });
  expect(await failure(storeFor().repository(git.url, git.first))).toContain('is plain HTTP');

  const store = storeFor(
    { ...git.entry, secret: 'login' },
    { url: web.url, plainHttp: true },
    { url: `${web.url}/own`, plainHttp: true, secret: 'login' },
  );
  expect(await (await store.repository(git.url, git.first)).namesAtTop()).toEqual(['a.yaml']);
  for (const path of ['own', 'other']) await store.file(`${web.url}/${path}/a.yaml`);

  expect([...web.requests, ...elsewhere.requests].map(({ authorization }) => authorization)).toEqual([
    basic(ACCOUNT),
    undefined,
    undefined,
  ]);
});

describe("a pull request's plan", () => {
  const state = (registries: object[], spec: string[], files = {}) =>
    repository({
      'fermata.yaml': fleetFile(`registries: ${JSON.stringify(registries)}`),
      'profiles/p.yaml': profile('p', ...spec),
      ...files,
    }) as any;
  const plan = async (before: any, after: any) =>
    planBetween(before, after, { trusted: await loadBase(memoryTree(before)) });

  test("asks no address that the base neither uses nor has under registries, whatever the request's own say", async () => {
    const web = await serve({});
    const [git, url] = [`${web.url}/a.git`, `${web.url}/a.yaml`];
    const spec = [
      `config: [{git: "${git}", ref: ${COMMIT}}, {url: "${url}"}, prod, {git: "ssh://git@127.0.0.1:${web.port}/a", ref: ${COMMIT}}]`,
      `releases: [{name: a, namespace: a, chart: {git: "${git}", ref: ${COMMIT}}}]`,
    ];
    const files = {
      'fermata.lock': `version: 1\npins: [{url: "${url}", digest: "${DIGEST}"}]`,
      'prod/kustomization.yaml': `resources: ["${git}//base?ref=${COMMIT}"]`,
    };

    const { plan: found } = await plan(
      state([{ url: `${web.url}/other`, plainHttp: true }], []),
      state([{ url: web.url, plainHttp: true }], spec, files),
    );

    expect(found.changes.map(({ warnings }) => warnings[0]?.text)).toEqual(
      Array(5).fill(expect.stringMatching(/^no diff: .*base branch neither uses/)),
    );
    expect(web.requests).toEqual([]);
  });

  test('asks no address that an allowed source names in turn', async () => {
    const web = await serve({});
    const git = await sourceRepository({
      'base/kustomization.yaml': `resources: ["${web.url}/a.git?ref=${COMMIT}"]`,
      'Chart.yaml': chartFiles('app', '1.0.0', {
        dependencies: [{ name: 'a', version: '1.0.0', repository: web.url }],
      })['Chart.yaml'],
    });
    const spec = [
      `config: [{git: "${git.url}", ref: "${git.first}", path: base}]`,
      `releases: [{name: a, namespace: a, chart: {git: "${git.url}", ref: "${git.first}"}}]`,
    ];

    const { plan: found } = await plan(state([git.entry], []), state([git.entry], spec));

    expect(found.changes.map(({ warnings }) => warnings[0]?.text)).toEqual(
      Array(2).fill(expect.stringContaining('the base branch')),
    );
    expect([git.server.requests.length > 0, web.requests]).toEqual([true, []]);
  });

  test('from a fork builds and fetches nothing', async () => {
    const git = await sourceRepository({ 'a.yaml': TEXT });
    const { change } = await planBetween(
      state([git.entry], []),
      state([git.entry], [`config: [{git: "${git.url}", ref: "${git.first}"}]`]),
      { rendering: undefined },
    );
    expect([change.summary, git.server.requests]).toEqual(['it is added', []]);
  });
});
