import { createHash, randomBytes } from 'node:crypto';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { listenOnLoopback } from '../testbed/loopback.ts';
import { one } from '../testbed/shared-clusters.ts';
import { WEBHOOK_SECRET } from './harness/hub.ts';
import * as k from './harness/objects.ts';
import { AGENT_TOKEN, createWorld, document, documents, type World } from './harness/world.ts';

const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');
const at = (w: World, value: string) => ({ releases: [w.release('app', [k.configMap('app', { value })])] });
const valueIn = async (w: World) => (await w.get('ConfigMap', 'app'))?.data.value;

/** Stands between the agent and the hub. It records each request, and `alter` may change an answer. */
async function relayTo(w: World) {
  const hub = await w.serve();
  const relay = {
    seen: [] as string[],
    alter: undefined as
      ((path: string, answer: { status: number; headers: any; body: Buffer }) => void) | undefined,
  };
  const server = createServer(async (request, response) => {
    const { url = '', method } = request;
    const { 'content-length': length, ...headers } = request.headers;
    const sent = await fetch(hub.url + url, {
      method,
      headers: headers as any,
      body: method === 'POST' ? await buffer(request) : undefined,
    });
    const answer = {
      status: sent.status,
      headers: Object.fromEntries(sent.headers),
      body: Buffer.from(await sent.arrayBuffer()),
    };
    relay.alter?.(url, answer);
    relay.seen.push(`${url.split('/')[5]} ${answer.status}`);
    response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  const { port, close } = await listenOnLoopback(server);
  onTestFinished(close);
  const start = (...flags: string[]) =>
    w.start(['agent', '--hub', `http://127.0.0.1:${port}`, '--cluster', 'one', ...flags], {
      FERMATA_AGENT_TOKEN: AGENT_TOKEN,
    });
  return { hub, relay, start, once: async () => w.resultOf(await start('--once', '--output', 'json').done) };
}

test('changing one of two charts bundles, downloads, renders and upgrades that one alone', async () => {
  const w = await createWorld('pull');
  const state = (value: string) => ({
    releases: [
      ...at(w, value).releases,
      w.release('edited', [k.configMap('edited')], { drift: { mode: 'ignore' } }),
    ],
  });
  await w.commit(state('a'));
  const { hub, relay, once } = await relayTo(w);
  await once();
  await one.patch('ConfigMap', w.ns, 'edited', { data: { key: 'by hand' } });
  const bundles = async () => (await readdir(join(hub.dataDir, 'store/bundles'))).length;
  const before = await bundles();
  await Promise.all([w.helmRuns(), rm(join(w.directory, '.cache/fermata/bundles'), { recursive: true })]);
  relay.seen.length = 0;

  await w.commit(state('b'));
  await hub.push();
  await once();

  expect((await bundles()) - before).toBe(1);
  expect(relay.seen).toEqual(['index 200', 'index 304', 'bundles 200', 'report 200']);
  expect((await w.helmRuns()).flatMap(({ release }) => release ?? [])).toEqual(['app']);
  expect([await valueIn(w), (await w.get('ConfigMap', 'edited')).data.key]).toEqual(['b', 'by hand']);
});

test('the loop polls with one conditional request, retries a failed apply, follows pushes and stops cleanly', async () => {
  const w = await createWorld('pull');
  await w.commit(at(w, 'a'));
  const { hub, relay, start } = await relayTo(w);
  const mend = w.proxy.intercept(({ query, method, path }) =>
    !query.dryRun && method === 'PATCH' && path.includes('/configmaps/') ? { status: 403 } : undefined,
  );
  const agent = start('--interval', '300ms');
  await eventually(() => agent.output().includes('app failed'));
  mend();
  await eventually(() => agent.output().includes('pass ended: converged'), { timeout: 60_000 });

  const passes = agent.output().match(/pass ended/g).length;
  await eventually(() => relay.seen.filter((request) => request === 'report 200').length === passes);
  await eventually(() => relay.seen.slice(-3).join() === 'index 304,index 304,index 304');
  w.proxy.clear();
  relay.seen.length = 0;
  await eventually(() => relay.seen.length >= 3);
  expect([new Set(relay.seen), w.proxy.requests]).toEqual([new Set(['index 304']), []]);

  await w.commit(at(w, 'b'));
  await hub.push();
  await eventually(async () => (await valueIn(w)) === 'b');
  agent.kill('SIGTERM');
  expect((await agent.done).code).toBe(0);
});

test('the hub counts only what the agent confirms, shows a silent one as stale, and apply skips it', async () => {
  const w = await createWorld('pull');
  await w.commit(at(w, 'a'));
  const hub = await w.serve();
  const status = async (secret = WEBHOOK_SECRET) =>
    w.resultOf(
      await w.start(['status', '--hub', hub.url, '-o', 'json'], { FERMATA_WEBHOOK_SECRET: secret }).done,
    );
  expect(await status()).toMatchObject({ code: 1, error: 'its agent has not reported yet', items: [] });
  expect((await status('wrong')).output).toContain('401');
  expect((await w.fermata('apply')).stdout).toMatch(/one skipped: it is in pull mode/);

  const first = await w.repo.head();
  await w.converge();
  for (const value of ['b', 'c', 'd']) {
    await w.commit(at(w, value));
    await hub.push();
  }
  expect(await status()).toMatchObject({
    commit: first,
    note: expect.stringContaining('not confirmed'),
    items: [{ state: 'ready', revision: 1 }],
  });

  w.env.FERMATA_SWEEP_INTERVAL = '1ms';
  await w.converge();
  expect([await valueIn(w), await w.revisions('app')]).toEqual(['d', ['superseded', 'deployed']]);
  expect(await status()).toMatchObject({
    commit: await w.repo.head(),
    error: expect.stringContaining('stale'),
  });
});

test('a token works for its own cluster only, a replaced one stops working, and reports are checked', async () => {
  const w = await createWorld('pull');
  const made = (await w.fermata('token', '--output', 'json')).json;
  const other = (tokenSha256: string) => ({
    releases: [w.release('app', [k.configMap('app', { value: '${cluster.name}' })])],
    files: {
      'clusters/two.yaml': documents(
        document('Cluster', { name: 'two' }, { connection: { agent: { tokenSha256 } } }),
      ),
    },
  });
  await w.commit(other(made.tokenSha256));
  const hub = await w.serve();
  const call = (path: string, token: string, body?: string) =>
    fetch(`${hub.url}/agent/v1/clusters/${path}`, {
      method: body ? 'POST' : 'GET',
      body,
      headers: { authorization: `Bearer ${token}` },
    });
  const codes = (...calls: Promise<Response>[]) =>
    Promise.all(calls.map(async (answer) => (await answer).status));
  const index: any = await (await call('one/index', AGENT_TOKEN)).json();
  const bundle = `bundles/${index.bundles[index.set.releases[0].content]}`;
  const report = (cluster: string, more: object = {}) =>
    JSON.stringify({
      version: 1,
      sweep: false,
      result: { cluster, status: 'converged', items: [], ...more },
    });

  expect(
    await codes(
      call(`one/${bundle}`, AGENT_TOKEN),
      call('one/report', AGENT_TOKEN, report('one')),
      call('two/index', made.token),
    ),
  ).toEqual([200, 200, 200]);
  expect(
    await codes(
      call('one/index', made.token),
      call(`one/${bundle}`, made.token),
      call('one/report', made.token, report('one')),
      call('two/report', made.token, report('one')),
      call('three/index', made.token),
    ),
  ).toEqual([401, 401, 401, 401, 401]);
  expect(await codes(call(`two/${bundle}`, made.token))).toEqual([404]);
  expect(
    await codes(
      ...['{', report('one', { status: 'fine' }), report('one', { reason: 'x'.repeat(3e6) })].map((body) =>
        call('one/report', AGENT_TOKEN, body),
      ),
    ),
  ).toEqual([400, 400, 413]);

  await w.commit(other(sha256('a-new-token')));
  await hub.push();
  expect(await codes(call('two/index', made.token), call('two/index', 'a-new-token'))).toEqual([401, 200]);
  await w.commit(at(w, 'alone'));
  await hub.push();
  expect(await codes(call('two/index', 'a-new-token'))).toEqual([401]);

  const plain = await w.start(['agent', '--hub', 'http://hub.invalid', '--cluster', 'one'], {
    FERMATA_AGENT_TOKEN: AGENT_TOKEN,
  }).done;
  expect([plain.code, plain.stderr]).toEqual([2, expect.stringContaining('only on loopback')]);
});

test('an invalid commit, a damaged index or bundle, an emptied store or a hub that is down deletes nothing', async () => {
  const w = await createWorld('pull');
  const state = (value: string) => ({
    ...at(w, value),
    manifests: { c: [k.configMap(`config-${value}`)] },
    config: [w.entry('c')],
  });
  await w.commit(state('a'));
  const { hub, relay, once } = await relayTo(w);
  await once();
  w.proxy.clear();

  await w.commit({ files: { 'profiles/broken.yaml': '{' } });
  await hub.push();
  expect((await once()).code).toBe(0);

  await w.commit(state('b'));
  await hub.push();
  const damages: Record<string, (answer: any) => void> = {
    truncated: (answer) => (answer.body = answer.body.subarray(0, -9)),
    'altered, with a new ETag': (answer) =>
      (answer.headers.etag = `"${sha256((answer.body = Buffer.from('{"version": 1}')))}"`),
  };
  for (const part of ['index', 'bundles']) {
    for (const damage of Object.values(damages)) {
      relay.alter = (path, answer) => void (path.includes(`/${part}`) && damage(answer));
      expect(await once()).toMatchObject({
        code: 1,
        output: expect.stringMatching(/truncated or altered|index is damaged/),
      });
    }
  }
  relay.alter = undefined;
  const store = join(hub.dataDir, 'store');
  for (const name of await readdir(join(store, 'bundles')))
    await writeFile(join(store, 'bundles', name), 'rotten');
  expect((await once()).output).toContain('damaged');
  await rm(store, { recursive: true });
  expect((await once()).output).toContain('401');
  hub.process.kill();
  await hub.process.done;
  const down = await w.start(['agent', '--hub', hub.url, '--cluster', 'one', '--once'], {
    FERMATA_AGENT_TOKEN: AGENT_TOKEN,
  }).done;
  expect([down.code, down.stderr]).toEqual([1, expect.stringContaining('cannot reach the hub')]);

  expect(w.writes()).toEqual([]);
});

test("a bundle over a function's response limit arrives in ranges", async () => {
  const w = await createWorld('pull');
  const noise = Object.fromEntries([1, 2].map((n) => [`charts/raw/noise-${n}.bin`, randomBytes(3e6)]));
  await w.commit({ ...at(w, 'large'), files: { ...noise, 'charts/raw/.helmignore': '*.bin' } });
  const { relay, once } = await relayTo(w);

  expect((await once()).code).toBe(0);
  expect(relay.seen.filter((seen) => seen === 'bundles 206')).toHaveLength(2);
});

test('an agent that names no features keeps its last index while the newest needs the guards', async () => {
  const w = await createWorld('pull');
  await w.converge(at(w, 'a'));
  const hub = await w.serve();
  const indexAfter = async (state: object, headers = {}) => {
    await w.commit(state);
    await hub.push();
    const answer = await fetch(`${hub.url}/agent/v1/clusters/one/index`, {
      headers: { authorization: `Bearer ${AGENT_TOKEN}`, ...headers },
    });
    const { version, set } = (await answer.json()) as any;
    return [version, set.releases.length, 'maxPrunes' in set];
  };
  const [blank, limited] = [
    { files: { 'profiles/main.yaml': '' } },
    { releases: [], fleet: { maxPrunes: 5 } },
  ];

  expect(await indexAfter(blank)).toEqual([1, 1, false]);
  expect(await indexAfter(limited)).toEqual([1, 1, false]);
  expect(await indexAfter(limited, { 'fermata-features': 'verdicts' })).toEqual([2, 0, true]);
  const registries = [{ url: 'https://charts.test', verifyDigests: false }];
  expect(await indexAfter({ releases: [], fleet: { registries } })).toEqual([1, 1, false]);
  expect(await indexAfter({ releases: [] })).toEqual([1, 0, false]);
});
