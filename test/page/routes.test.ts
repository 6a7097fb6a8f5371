import { writeFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { FolderStore } from '../../src/hosts/local/folder-store.ts';
import { FleetReader } from '../../src/hub/fleet-reader.ts';
import { noticeRecord } from '../../src/hub/notify/notice-record.ts';
import { fermata } from '../cli/run-in-process.ts';
import { MemoryStore } from '../hub/memory-store.ts';
import { drift, item } from '../hub/results.ts';
import { scratchFolder } from '../preview/planning.ts';
import { ensureTools } from '../testbed/tools.ts';
import { largeFleet, serveStore, storeFleet, storePass, TOKEN } from './stored-fleet.ts';

const BEARER = { authorization: `Bearer ${TOKEN}` };
const STAGE = { name: 'canary', clusters: 2, passed: 1, frozen: [], state: 'halted' } as const;

async function served(clusters = { 'prod-eu': [item()] }, token = TOKEN) {
  const store = new MemoryStore();
  await storeFleet(store, clusters, { stages: [STAGE] });
  const { url, close } = await serveStore(store, { token });
  onTestFinished(close);
  const get = (path: string, headers: Record<string, string> = {}) => fetch(url + path, { headers });
  const signIn = (given: string, headers = {}) =>
    fetch(url, { method: 'POST', body: new URLSearchParams({ token: given }), redirect: 'manual', headers });
  return { store, get, signIn };
}
const cookieOf = (response: Response) => response.headers.get('set-cookie')?.split(';')[0] ?? '';

describe('the token', () => {
  const PATHS = [
    '/',
    '/page/fleet',
    '/page/history/prod-eu',
    '/metrics',
    '/agent/v1/status',
    '/agent/v1/history/prod-eu',
  ];

  test('is needed by every route, as a bearer token or through a session, and never counts in an address', async () => {
    const { get, signIn } = await served();
    const cookie = cookieOf(await signIn(TOKEN));
    const later = cookie.replace(/=\d/, '=9');
    for (const path of PATHS) {
      expect([(await get(path, BEARER)).status, (await get(path, { cookie })).status]).toEqual([200, 200]);
      const strangers = [
        {},
        { authorization: 'Bearer wrong' },
        { cookie: `fermata_session=${TOKEN}` },
        { cookie: later },
        { cookie: 'fermata_session=%' },
      ];
      for (const response of await Promise.all([
        ...strangers.map((headers) => get(path, headers)),
        get(`${path}?token=${TOKEN}`),
      ])) {
        expect(response.status).toBe(401);
        expect(await response.text()).not.toMatch(/acme|prod-eu|apps\/web|canary|3f9c2ab/);
      }
    }
    const [known, unknown] = await Promise.all(
      ['prod-eu', 'nowhere'].map((name) => get(`/page/history/${name}`)),
    );
    expect([unknown.status, await unknown.text()]).toEqual([known.status, await known.text()]);
  });

  test("is not in the sign-in's cookie, which scripts and other sites cannot use", async () => {
    const { signIn } = await served();
    const [plain, secure, wrong] = await Promise.all([
      signIn(` ${TOKEN}\n`),
      signIn(TOKEN, { origin: 'https://hub.example' }),
      signIn('wrong'),
    ]);
    expect(plain.headers.get('set-cookie')).toMatch(
      /^fermata_session=\d+\.[\w-]{43}; Max-Age=604800; HttpOnly; SameSite=Lax$/,
    );
    expect(secure.headers.get('set-cookie')).toContain('; Secure');
    expect([wrong.status, cookieOf(wrong)]).toEqual([401, '']);
  });

  test('ends every session when it changes, and a session ends by itself after a week', async () => {
    const [old, rotated] = [await served(), await served(undefined, 'a-new-token')];
    const cookie = cookieOf(await old.signIn(TOKEN));
    expect((await rotated.get('/', { cookie })).status).toBe(401);
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 7.1 * 86_400_000);
    onTestFinished(() => clock.mockRestore());
    expect((await old.get('/', { cookie })).status).toBe(401);
  });

  test('lets nobody in if it is blank', async () => {
    const { signIn } = await served(undefined, '');
    expect((await signIn('')).status).toBe(401);
  });
});

test('a poll reads only the records that have changed, and is answered with 304 if none has', async () => {
  const { store, get } = await served(largeFleet(20, 2) as any);
  const etag = (await get('/page/fleet', BEARER)).headers.get('etag') ?? '';
  store.reads.length = 0;
  expect((await get('/page/fleet', { ...BEARER, 'if-none-match': etag })).status).toBe(304);
  await storePass(store, 'us-1', [item({ state: 'failed' })]);
  expect((await get('/page/fleet', { ...BEARER, 'if-none-match': etag })).status).toBe(200);
  expect(new Set(store.reads)).toEqual(
    new Set(['fleet.json', 'notifications.json', 'clusters/us-1/result.json']),
  );
});

test('in a folder too, the reader sees a record that is rewritten at once, to the same size', async () => {
  const store = new FolderStore(scratchFolder());
  const reader = new FleetReader(store);
  await storeFleet(store, { one: [item()] });
  for (const revision of [1, 2, 3]) {
    await storePass(store, 'one', [item({ revision })]);
    expect((await reader.read()).records.get('one')?.result?.items[0].revision).toBe(revision);
  }
});

test('a hub that cannot read the branch says so on its page and to `status --hub`', async () => {
  const store = new MemoryStore();
  await storeFleet(
    store,
    { one: [item()] },
    { fetchFailure: { since: Date.now(), reason: 'no such branch' } },
  );
  const { url, close } = await serveStore(store);
  onTestFinished(close);
  const status = (...flags: string[]) =>
    fermata(['status', '--hub', url, ...flags], { FERMATA_STATUS_TOKEN: TOKEN });
  const warning = 'The hub cannot read the branch, so no push rolls out: no such branch';

  expect((await (await fetch(`${url}/page/fleet`, { headers: BEARER })).json()).warnings).toEqual([warning]);
  expect((await status()).stdout).toContain(`warning: ${warning}`);
  expect((await status('--output', 'json')).json().warnings).toEqual([warning]);
});

describe('the metrics', () => {
  const RULES = 'infra/prometheus/alerts.yaml';
  const promtool = async (args: string[], input?: string) =>
    execa((await ensureTools(['promtool'])).promtool, args, { input, all: true });

  async function scrape() {
    const { store, get } = await served({
      good: [item(), item({ id: 'apps/db' }), item({ id: 'config:dns' })],
      bad: [item({ state: 'failed' }), item({ id: 'apps/db', state: 'drifted', drift: [drift(), drift()] })],
    } as any);
    const mailboxes = [{ receiver: 'slack ops', incidents: [], outbox: [] }];
    await noticeRecord(store).update(() => ({ version: 1, surveyed: 0, mailboxes }));
    return (await get('/metrics', BEARER)).text();
  }

  test('tell the state of the fleet, and promtool accepts them', async () => {
    const text = await scrape();
    expect((await promtool(['check', 'metrics'], text)).all).toBe('');
    const values = Object.fromEntries(
      [...text.matchAll(/^fermata_(.*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
    );
    expect(values).toMatchObject({
      'releases{state="ready"}': 2,
      'releases{state="failed"}': 1,
      'releases{state="held"}': 0,
      'stage_state{stage="canary",state="halted"}': 1,
      'stage_passed_clusters{stage="canary"}': 1,
      'cluster_converged{cluster="good"}': 1,
      'cluster_converged{cluster="bad"}': 0,
      'cluster_last_success_timestamp_seconds{cluster="bad"}': 0,
      'cluster_troubled_items{cluster="bad"}': 1,
      'cluster_drifted_objects{cluster="bad"}': 2,
      'queue_jobs{state="waiting"}': 2,
      repository_valid: 1,
    });
    const [succeeded, took] = ['last_success_timestamp', 'push_to_converged'].map(
      (name) => values[`cluster_${name}_seconds{cluster="good"}`],
    );
    expect(succeeded - took).toBeCloseTo(values.repository_read_timestamp_seconds, 2);
    expect(took).toBeGreaterThanOrEqual(5);
  }, 600_000);

  test('are all documented, and are all that the alert rules use', async () => {
    const namesIn = (text: string) => [...new Set(text.match(/\bfermata_[a-z_]+/g))].sort();
    const names = namesIn(await scrape());
    expect(namesIn(await readFile('docs/metrics.md', 'utf8'))).toEqual(names);
    expect(names).toEqual(expect.arrayContaining(namesIn(await readFile(RULES, 'utf8'))));
  });

  test('have five series for each of 1,000 clusters, whatever those run', async () => {
    const seriesOf = async (clusters: number, releases: number) => {
      const { get } = await served(largeFleet(clusters, releases) as any);
      return (await (await get('/metrics', BEARER)).text()).match(/^fermata_/gm)?.length ?? 0;
    };
    expect(await seriesOf(10, 50)).toBe(await seriesOf(10, 5));
    expect(await seriesOf(1000, 5)).toBeLessThan(5 * 1000 + 30);
  });

  test('have alert rules that promtool accepts, and that fire only when they should', async () => {
    expect((await promtool(['check', 'rules', RULES])).all).toContain('SUCCESS');
    const series = {
      'fermata_queue_jobs{state="waiting"}': '0 5 0 5 0 5 0 5 0',
      fermata_repository_read_timestamp_seconds: '0+600x8',
      'fermata_releases{state="ready"}': '9+0x8',
      'fermata_releases{state="stalled"}': '1+0x8',
      'fermata_cluster_last_success_timestamp_seconds{cluster="good"}': '0+600x8',
      'fermata_cluster_last_success_timestamp_seconds{cluster="bad"}': '0+0x8',
      'fermata_stage_state{stage="canary",state="halted"}': '0+0x8',
    };
    const firing = [
      { labels: '{alertname="FermataReleasesFailing"}', value: 1 },
      { labels: '{alertname="FermataClusterNotConverging",cluster="bad"}', value: 1 },
    ];
    const tests = [
      {
        interval: '10m',
        input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
        promql_expr_test: [
          {
            expr: 'sum by (alertname, cluster) (ALERTS{alertstate="firing"})',
            eval_time: '80m',
            exp_samples: firing,
          },
        ],
      },
    ];
    const file = join(scratchFolder(), 'test.json');
    await writeFile(
      file,
      JSON.stringify({ rule_files: [join(process.cwd(), RULES)], evaluation_interval: '10m', tests }),
    );
    expect((await promtool(['test', 'rules', file])).all).toContain('SUCCESS');
  }, 600_000);
});
