import type { RemoteChart } from '../../fleet/desired-set.ts';
import { LIMITS } from '../../fleet/limits.ts';
import { suggest } from '../../fleet/suggest.ts';
import { digestOf } from '../../json.ts';
import { chartError } from '../chart-error.ts';
import { SharedWork } from '../shared-work.ts';
import type { Access } from './access.ts';
import type { HttpClient } from './http-client.ts';
import { bodyOf, shown } from './http-errors.ts';
import { authorizationOf } from './login.ts';
import { readIndex, type Listing, type RepositoryIndex } from './repository-index.ts';
import type { Timing } from './timing.ts';
import { matchVersion, missingVersion } from './versions.ts';

interface Copy {
  readonly index: RepositoryIndex;
  readonly fetchedAt: number;
  readonly expiry: NodeJS.Timeout;
}

export function indexUrl(repo: string): URL {
  return new URL(`${repo.replace(/\/+$/, '')}/index.yaml`);
}

/** Looks charts up in their repositories' indexes, and fetches each index once for many charts. */
export class Indexes {
  readonly #http: HttpClient;
  readonly #timing: Timing;
  readonly #copies = new Map<string, Copy>();
  readonly #fetches = new SharedWork<RepositoryIndex>();

  constructor(http: HttpClient, timing: Timing) {
    this.#http = http;
    this.#timing = timing;
  }

  async find(chart: RemoteChart, access: Access, signal: AbortSignal): Promise<Listing> {
    const key = keyOf(chart, access);
    const copy = this.#copies.get(key);
    const age = Date.now() - (copy?.fetchedAt ?? 0);
    // The clock is read too, since no timer runs while a function is frozen.
    if (copy && age < this.#timing.indexKeepMs) {
      const listing = listingOf(chart, copy.index);
      if (listing) return listing;
      // Otherwise the version may have been published since.
      if (age < this.#timing.indexFreshMs) refuseMissing(chart, copy.index);
    }
    const index = await this.#fetches.run(key, signal, (shared) => this.#fetch(chart, access, shared));
    return listingOf(chart, index) ?? refuseMissing(chart, index);
  }

  /** All that the index lists now. */
  async versions(chart: RemoteChart, access: Access, signal: AbortSignal): Promise<string[]> {
    const index = await this.#fetches.run(keyOf(chart, access), signal, (shared) =>
      this.#fetch(chart, access, shared),
    );
    return index.names().includes(chart.name) ? versionsOf(chart.name, index) : refuseMissing(chart, index);
  }

  /** For when what an index said has proved wrong. */
  forget(chart: RemoteChart, access: Access): void {
    this.#drop(keyOf(chart, access));
  }

  async #fetch(chart: RemoteChart, access: Access, signal: AbortSignal): Promise<RepositoryIndex> {
    const url = indexUrl(chart.repo);
    const answer = await this.#http.get({
      url,
      access,
      authorization: authorizationOf(access.login),
      headers: { 'accept-encoding': 'gzip' },
      maxBytes: LIMITS.indexBytes,
      signal,
    });
    const hint = 'Use the address that helm repo add takes, or oci:// for a registry.';
    const index = readIndex(bodyOf(answer, access, hint), shown(url));
    this.#keep(keyOf(chart, access), index);
    return index;
  }

  #keep(key: string, index: RepositoryIndex): void {
    this.#drop(key);
    const expiry = setTimeout(() => this.#drop(key), this.#timing.indexKeepMs).unref();
    this.#copies.set(key, { index, fetchedAt: Date.now(), expiry });
  }

  #drop(key: string): void {
    clearTimeout(this.#copies.get(key)?.expiry);
    this.#copies.delete(key);
  }
}

/** A server may show each login another index. */
function keyOf(chart: RemoteChart, access: Access): string {
  return digestOf([indexUrl(chart.repo).href, access.registry]);
}

function listingOf({ name, version }: RemoteChart, index: RepositoryIndex): Listing | undefined {
  const match = matchVersion(version, versionsOf(name, index));
  return index.listingsOf(name).find((listing) => listing.version === match);
}

function versionsOf(name: string, index: RepositoryIndex): string[] {
  return index.listingsOf(name).map(({ version }) => version);
}

function refuseMissing(chart: RemoteChart, index: RepositoryIndex): never {
  if (index.names().includes(chart.name)) throw missingVersion(chart, versionsOf(chart.name, index));
  throw chartError(
    `${chart.repo} has no chart named ${chart.name}`,
    suggest(chart.name, index.names()) ?? "Check the chart's name and the repository's address.",
  );
}
