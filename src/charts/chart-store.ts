import { mkdir, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';

import type { Environment } from '../environment.ts';
import { registryFor } from '../fleet/addresses.ts';
import {
  chartIdentity,
  reposOf,
  type ContentSource,
  type LocalChart,
  type RemoteChart,
} from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import { digestOf } from '../json.ts';
import type { Redactor } from '../redactor.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { assembleChart, type NamedArchive } from './assemble-chart.ts';
import { ChartCache } from './chart-cache.ts';
import { chartIn, entryOfArchive, entryOfFolder, withLocation, type PreparedChart } from './chart-entry.ts';
import { writeFiles, type ChartFiles } from './chart-files.ts';
import { Logins } from './remote/access.ts';
import { Downloader } from './remote/downloader.ts';
import { DEFAULT_TIMING, type Timing } from './remote/timing.ts';
import { SharedWork } from './shared-work.ts';

export type { PreparedChart };

export interface ChartStoreOptions {
  readonly cacheDir: string;
  readonly secrets: NamedSecrets;
  readonly env: Environment;
  /** Runs `helm package FOLDER -d DESTINATION`. */
  readonly packageChart: (folder: string, destination: string) => Promise<void>;
  readonly ecrLogin?: (host: string) => Promise<{ username: string; password: string }>;
  readonly timing?: Partial<Timing>;
}

export interface DownloadRequest {
  readonly registries: readonly Registry[];
  readonly redactor: Redactor;
  readonly signal: AbortSignal;
}

export interface ChartRequest extends DownloadRequest {
  readonly content: Pick<ContentSource, 'chart'>;
}

/** Turns a reference to a chart into something on disk that Helm can install. One store serves a whole fleet. */
export class ChartStore {
  readonly #options: ChartStoreOptions;
  readonly #cache: ChartCache;
  readonly #logins: Logins;
  readonly #downloader: Downloader;
  readonly #work = new SharedWork<PreparedChart>();

  constructor(options: ChartStoreOptions) {
    this.#options = options;
    this.#cache = new ChartCache(options.cacheDir);
    this.#logins = new Logins(options);
    this.#downloader = new Downloader(this.#logins, options.env, { ...DEFAULT_TIMING, ...options.timing });
  }

  /** A cached chart needs no network, secret or content. An abort rejects with the signal's reason. */
  obtain(chart: LocalChart | RemoteChart, request: ChartRequest): Promise<PreparedChart> {
    if (chart.type === 'remote') return this.download(chart, request);
    return this.#prepare(chart, request, (signal) => this.#build(chart, { ...request, signal }));
  }

  /** The same, for a remote chart. */
  download(chart: RemoteChart, request: DownloadRequest): Promise<PreparedChart> {
    return this.#prepare(chart, request, async (signal) => {
      const { archive, location } = await this.#downloader.download(chart, { ...request, signal });
      const subject = `Chart ${chart.name} ${chart.version} from ${chart.repo}`;
      return withLocation(await entryOfArchive(archive, subject), location);
    });
  }

  /** The version that Helm would pick for a range now. */
  newest(chart: RemoteChart, request: DownloadRequest): Promise<string> {
    return this.#downloader.newest(chart, request);
  }

  /**
   * Removes least recently used entries until the cache fits. It spares those that any process used in the
   * last 30 minutes, unless `idle` says that no pass is running.
   */
  async trim(maxBytes: number, options: { idle?: boolean } = {}): Promise<void> {
    await this.#cache.trim(maxBytes, options.idle ?? false);
  }

  #prepare(
    chart: LocalChart | RemoteChart,
    request: DownloadRequest,
    make: (signal: AbortSignal) => Promise<ChartFiles>,
  ): Promise<PreparedChart> {
    // The number rises when an entry has to hold more, so that older ones are left to be trimmed.
    const identity = `2 ${chartIdentity(chart)}${checksOn(chart, request.registries)}`;
    return this.#work
      .run(digestOf([identity, request.registries]), request.signal, async (signal) =>
        chartIn(await this.#cache.obtain(identity, () => make(signal))),
      )
      .finally(() => this.#logins.teach(request.redactor));
  }

  async #build(chart: LocalChart, request: ChartRequest): Promise<ChartFiles> {
    const subject = `Chart ${chart.path}`;
    const content = await request.content.chart(chart);
    if ('archive' in content) return entryOfArchive(content.archive, subject);
    const files = await assembleChart(content, subject, {
      download: async (dependency) => readFile((await this.obtain(dependency, request)).path),
      pack: (dependency) => this.#pack(dependency),
    });
    return entryOfFolder(files, subject);
  }

  #pack(files: ChartFiles): Promise<NamedArchive> {
    return this.#cache.withScratch(async (scratch) => {
      const [folder, destination] = [join(scratch, 'chart'), join(scratch, 'packed')];
      await writeFiles(folder, files);
      await mkdir(destination);
      await this.#options.packageChart(folder, destination);
      const [fileName = ''] = await readdir(destination);
      return { fileName, archive: await readFile(join(destination, fileName)) };
    });
  }
}

/** What was taken with no check must not be found in the cache once the check is on. */
function checksOn(chart: LocalChart | RemoteChart, registries: readonly Registry[]): string {
  const repos = reposOf(chart);
  const isUnverified = repos.some((repo) => registryFor(repo, registries)?.verifyDigests === false);
  // An index may point into any registry.
  const keys =
    repos.length > 0 ? registries.flatMap(({ url, cosign }) => (cosign ? [[url, cosign.key]] : [])) : [];
  return `${isUnverified ? ' unverified' : ''}${keys.length > 0 ? ` signed ${digestOf(keys)}` : ''}`;
}
