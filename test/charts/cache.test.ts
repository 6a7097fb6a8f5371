import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, truncate, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { chartFiles } from './charts.ts';
import {
  APP,
  appRepository,
  createStore,
  folderContent,
  folderOf,
  indexOf,
  refusal,
  remote,
  serve,
  storeFor,
} from './harness.ts';

const minutesAgo = (minutes) => new Date(Date.now() - minutes * 60_000);
const age = (folder, minutes) => utimes(folder, minutesAgo(minutes), minutesAgo(minutes));

describe('the cache', () => {
  it('is private', async () => {
    const { obtainLocal, cacheDir } = createStore();
    await obtainLocal({ archive: APP });
    expect((await stat(join(cacheDir, 'charts/v1'))).mode & 0o777).toBe(0o700);
  });

  it('does not hand out an unverified chart once digests are verified again', async () => {
    const server = await serve({ ...appRepository(), '/index.yaml': indexOf('app.tgz', 'abc') });
    const lax = storeFor(server, {
      registries: [{ url: server.url, plainHttp: true, verifyDigests: false }],
    });
    await lax.obtain(remote(server.url));
    expect(await refusal(storeFor(server, { cacheDir: lax.cacheDir }).obtain(remote(server.url)))).toMatch(
      'has the digest',
    );
  });

  it('keeps one copy of a chart whose version has two spellings', async () => {
    const server = await serve(appRepository());
    const { obtain } = storeFor(server);
    expect(await obtain(remote(server.url))).toEqual(await obtain(remote(server.url, 'app', 'v1.0')));
  });

  it('lets several stores fill one entry at once', async () => {
    const { cacheDir } = createStore();
    const content = folderContent(chartFiles('app'));
    const charts = await Promise.all([1, 2, 3, 4].map(() => createStore({ cacheDir }).obtainLocal(content)));
    expect(new Set(charts.map(({ path }) => path)).size).toBe(1);
    expect(await readdir(join(cacheDir, 'charts/v1/scratch'))).toEqual([]);
  });

  it.each([
    ['a truncated archive', (path) => truncate(path, 10)],
    ['a missing archive', (path) => rm(path)],
    ['a missing entry', (path) => rm(dirname(path), { recursive: true })],
  ])('downloads again after %s', async (_case, damage) => {
    const server = await serve(appRepository());
    const { obtain } = storeFor(server);
    await damage((await obtain(remote(server.url))).path);
    expect(await readFile((await obtain(remote(server.url))).path)).toEqual(APP);
  });

  it('builds a folder again that has lost a file', async () => {
    const { obtainLocal } = createStore();
    const content = folderContent(chartFiles('app'));
    const template = join((await obtainLocal(content)).path, 'templates/marker.yaml');
    await rm(template);
    await obtainLocal(content);
    expect(existsSync(template)).toBe(true);
  });

  it('says so when it cannot be written', async () => {
    const cacheDir = join(await folderOf({ file: '' }), 'file');
    expect(await refusal(createStore({ cacheDir }).obtainLocal({ archive: APP }))).toMatch(
      'FERMATA_CACHE_DIR',
    );
  });
});

describe('a shared download', () => {
  async function heldDownload() {
    const held = [];
    const server = await serve({
      ...appRepository(),
      '/app.tgz': (_request, response) => held.push(response),
    });
    const { obtain } = storeFor(server);
    const controller = new AbortController();
    const first = obtain(remote(server.url), { signal: controller.signal });
    await vi.waitUntil(() => held.length === 1, 20_000);
    const abort = () => {
      controller.abort(new Error('stopped'));
      return expect(first).rejects.toThrow('stopped');
    };
    return { held, abort, obtain: () => obtain(remote(server.url)) };
  }

  it('goes on when the caller that started it aborts', async () => {
    const { held, abort, obtain } = await heldDownload();
    const second = obtain();
    await abort();
    held[0].end(APP);
    expect(await readFile((await second).path)).toEqual(APP);
    expect(held).toHaveLength(1);
  });

  it('ends when its last caller aborts', async () => {
    const { held, abort } = await heldDownload();
    await abort();
    await vi.waitUntil(() => held[0].closed, 10_000);
  });
});

describe('trim', () => {
  /** Entries of a little over 10 kB each, last used so many minutes ago. */
  async function cacheOf(...ages) {
    const cache = createStore();
    const paths = [];
    for (const [n, minutes] of ages.entries()) {
      const content = folderContent({ ...chartFiles(`app${n}`), filler: Buffer.alloc(10_000) });
      paths.push((await cache.obtainLocal(content, `${n}`)).path);
      await age(dirname(paths[n]), minutes);
    }
    return { ...cache, kept: () => paths.map((path) => existsSync(path)) };
  }

  it('removes the least recently used until the rest fits', async () => {
    const { store, kept, cacheDir } = await cacheOf(60, 90, 40);
    await store.trim(25_000);
    expect(kept()).toEqual([true, false, true]);
    expect(await readdir(join(cacheDir, 'charts/v1/names'))).toHaveLength(2);
  });

  it('spares what another store has just used, unless all are idle', async () => {
    const { store, kept, cacheDir } = await cacheOf(90, 60, 20);
    await createStore({ cacheDir }).obtainLocal({}, '0');
    await store.trim(0);
    expect(kept()).toEqual([true, false, true]);
    await store.trim(0, { idle: true });
    expect(kept()).toEqual([false, false, false]);
  });

  it('clears what a killed process left, but not what a live one writes', async () => {
    const { store, cacheDir } = await cacheOf(0);
    const scratch = join(cacheDir, 'charts/v1/scratch');
    for (const name of ['dead', 'live']) await mkdir(join(scratch, name));
    await age(join(scratch, 'dead'), 60);
    await store.trim(Infinity);
    expect(await readdir(scratch)).toEqual(['live']);
  });

  it('has nothing to do before the first chart', () => createStore().store.trim(0));
});
