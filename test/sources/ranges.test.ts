import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { newestInRange, parseRange } from '../../src/fleet/version-range.ts';
import { chartFiles, helm, withFolder } from '../charts/charts.ts';
import { closing, folderOf, remote, storeFor } from '../charts/harness.ts';
import { startOciRegistry } from '../charts/oci-registry.ts';
import { startWebServer, type WebServer } from '../charts/web-server.ts';
import { SEED } from '../fleet/harness.ts';
import { Redactor } from '../../src/redactor.ts';
import { registry } from '../../src/fleet/documents.ts';

const OFFERED =
  `0.0.1 0.0.2 0.1.0 0.1.5 0.2.0-rc.1 0.2.0 1.0.0-alpha 1.0.0 1.1.0-beta.2 1.1.0-beta.10 1.1.0 v1.1.7 1.2.0-rc.1
  1.2.3+b7 1.10 1.11.0-rc.1 2.0.0-rc.1 2.0.0 2.1.0 2.1.1-1 2.2.0-0 3.0.0-rc.2 latest`.split(/\s+/);

let server: WebServer;
beforeAll(async () => {
  const app = OFFERED.map((version) => ({
    apiVersion: 'v2',
    name: 'app',
    version,
    urls: [`${version}.tgz`],
  }));
  const index = JSON.stringify({ apiVersion: 'v1', entries: { app } });
  server = await startWebServer(({ url }, response) =>
    response.writeHead(url === '/index.yaml' ? 200 : 404).end(index),
  );
});
afterAll(() => server.close());

/** Its error names the archive that it asked for. */
async function helmPicks(range: string) {
  const said = await withFolder((folder) =>
    helm('pull', 'app', '--repo', server.url, `--version=${range}`, '-d', folder),
  ).catch((error) => error.stderr);
  return /\/([^/]+)\.tgz/.exec(said)?.[1];
}

test.each([
  ['^1.0.0', '1.10'],
  ['^0.1.0', '0.1.5'],
  ['^0.0.1', '0.0.1'],
  ['^0', '0.2.0'],
  ['~1.1.0', 'v1.1.7'],
  ['~>1.1', 'v1.1.7'],
  ['1.2.x', '1.2.3+b7'],
  ['1.*', '1.10'],
  ['*', '2.1.0'],
  ['>=1.0.0, <1.2', 'v1.1.7'],
  ['>= 1.0.0 < 2, != 1.10.0', '1.2.3+b7'],
  ['!=2.x', '1.10'],
  ['<=1.1', 'v1.1.7'],
  ['>2', undefined],
  ['0.1 - 1.1.0', '1.1.0'],
  ['^0.1 || ~2.0', '2.0.0'],
  ['=1.1', 'v1.1.7'],
  ['>=0.0.0-0', '3.0.0-rc.2'],
  ['^1.0.0-0', '1.11.0-rc.1'],
  ['^1.0.0-0 || ^2', '2.1.0'],
  ['>=1.0.0-0 <2', '2.0.0-rc.1'],
  ['>=1.1.0-beta.1 <1.1.0', '1.1.0-beta.10'],
  ['~2.1.0-0', '2.1.1-1'],
  ['2.x.x-0', '2.2.0-0'],
  ['^3.0.0', undefined],
])('%s gives %s, as in Helm', async (range, version) => {
  expect([newestInRange(range, OFFERED), await helmPicks(range)]).toEqual([version, version]);
});

test('any range gives what Helm gives', async () => {
  const part = fc.constantFrom('0', '1', '1', '2', 'x');
  const version = fc
    .tuple(
      fc.constantFrom('0', '1', '2'),
      fc.array(part, { maxLength: 2 }),
      fc.constantFrom('', '', '-0', '-rc.1'),
    )
    .map(([major, rest, pre]) => [major, ...rest].join('.') + pre);
  const term = fc
    .tuple(fc.constantFrom('=', '!=', '>', '<', '>=', '<=', '~', '^'), version)
    .map((parts) => parts.join(''));
  const terms = fc.array(term, { minLength: 1, maxLength: 2 }).map((all) => all.join(', '));
  const range = fc.array(terms, { minLength: 1, maxLength: 2 }).map((all) => all.join(' || '));
  await fc.assert(
    fc.asyncProperty(
      range,
      async (one) => void expect(newestInRange(one, OFFERED), one).toBe(await helmPicks(one)),
    ),
    { seed: SEED, numRuns: Number(process.env.RUNS ?? 120) },
  );
});

test.each(['latest', '', '>=', '1.2.3.4', '^1 ||', '> = 1', '1.0.0 -', '^*'])('"%s" is no range', (text) => {
  expect(parseRange(text)).toBeUndefined();
});

test('in a registry, a range gives the tag that Helm pulls', async () => {
  const host = await closing(startOciRegistry());
  for (const version of ['1.0.0', '1.2.0+b7', 'v1.3.0', '1.4.0-rc.1', 'v2.0.0'])
    await host.publish(await folderOf(chartFiles('app', version)));
  const request = {
    registries: [registry.parse({ url: host.url, plainHttp: true })],
    redactor: new Redactor(),
    signal: new AbortController().signal,
  };
  const newest = (range: string) => storeFor(host).store.newest(remote(host.url, 'app', range), request);

  for (const [range, version] of [
    ['^1', '1.2.0+b7'],
    ['^1.0.0-0', '1.4.0-rc.1'],
    ['<1.2', '1.0.0'],
  ]) {
    const shown = await helm('show', 'chart', `${host.url}/app`, '--plain-http', `--version=${range}`);
    expect([await newest(range), /^version: (.*)/m.exec(shown)?.[1]]).toEqual([version, version]);
  }
  // Helm finds none here, since it sees no tag with a v.
  expect(await newest('^2')).toBe('v2.0.0');
  await expect(newest('^3')).rejects.toThrow('has no version of app in the range ^3');
});
