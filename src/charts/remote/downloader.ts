import type { Environment } from '../../environment.ts';
import { registryFor } from '../../fleet/addresses.ts';
import type { RemoteChart } from '../../fleet/desired-set.ts';
import type { Registry } from '../../fleet/documents.ts';
import { LIMITS } from '../../fleet/limits.ts';
import { newestInRange } from '../../fleet/version-range.ts';
import { sha256 } from '../../json.ts';
import { chartError } from '../chart-error.ts';
import type { Access, Logins } from './access.ts';
import { follow, HttpClient } from './http-client.ts';
import { bodyOf, wrongDigest } from './http-errors.ts';
import { Indexes, indexUrl } from './indexes.ts';
import type { Found } from './location.ts';
import { authorizationOf } from './login.ts';
import { listOci, ociAddress, pullOci, type Pulled } from './pull-oci.ts';
import type { Listing } from './repository-index.ts';
import { withinDeadline, type Timing } from './timing.ts';
import { nothingInRange } from './versions.ts';

export interface Download {
  readonly registries: readonly Registry[];
  readonly signal: AbortSignal;
}

const OCI_REFERENCE = /^(oci:\/\/[^?#@]+)\/([^/:]+)(?::([^/:@]+))?$/;

/** Fetches chart archives in this process, so that no login reaches an argument list or a file. */
export class Downloader {
  readonly #logins: Logins;
  readonly #timing: Timing;
  readonly #http: HttpClient;
  readonly #indexes: Indexes;

  constructor(logins: Logins, env: Environment, timing: Timing) {
    this.#logins = logins;
    this.#timing = timing;
    this.#http = new HttpClient(env, timing);
    this.#indexes = new Indexes(this.#http, timing);
  }

  /** The archive, checked against the digest that it was published with, and against the chart's own. */
  download(chart: RemoteChart, { registries, signal: outer }: Download): Promise<Found> {
    const failure = `${chart.repo} did not deliver ${chart.name} ${chart.version}`;
    return withinDeadline(this.#timing, failure, outer, async (signal) => {
      const isOci = chart.repo.startsWith('oci:');
      const found = await (isOci
        ? this.#fromRegistry(chart, { registries, signal })
        : this.#fromRepository(chart, { registries, signal }));
      const actual = `sha256:${sha256(isOci ? (found as Pulled).manifest : found.archive)}`;
      if ((chart.digest ?? actual) === actual) return found;
      throw chartError(
        `${chart.name} ${chart.version} from ${chart.repo} has the digest ${actual}, but git pins ${chart.digest ?? ''}`,
        'It was published again, or the digest is that of another version. If you trust it, write the new digest.',
      );
    });
  }

  /** The chart's `version` is a range. */
  newest(chart: RemoteChart, { registries, signal: outer }: Download): Promise<string> {
    return withinDeadline(this.#timing, `${chart.repo} did not list ${chart.name}`, outer, async (signal) => {
      const isOci = chart.repo.startsWith('oci:');
      const access = await this.#logins.accessTo(isOci ? ociAddress(chart) : chart.repo, registries);
      const offered = await (isOci
        ? listOci(chart, access, this.#http, signal)
        : this.#indexes.versions(chart, access, signal));
      // In a registry Helm sees only whole versions without a v. Some charts have no others.
      const seen = isOci ? offered.filter((version) => /^\d+\.\d+\.\d+/.test(version)) : offered;
      const newest = newestInRange(chart.version, seen) ?? newestInRange(chart.version, offered);
      if (newest === undefined) throw nothingInRange(chart, offered);
      return newest;
    });
  }

  async #fromRegistry(chart: RemoteChart, { registries, signal }: Download): Promise<Pulled> {
    const address = ociAddress(chart);
    // An entry for a part of a registry does not lift the rule of the whole.
    const key = registryFor(
      address,
      registries.filter(({ cosign }) => cosign),
    )?.cosign?.key;
    return pullOci(chart, await this.#logins.accessTo(address, registries), this.#http, signal, key);
  }

  async #fromRepository(chart: RemoteChart, download: Download): Promise<Found> {
    const access = await this.#logins.accessTo(chart.repo, download.registries);
    const listing = await this.#indexes.find(chart, access, download.signal);
    try {
      return await this.#fromListing(chart, listing, access, download);
    } catch (error) {
      if (!download.signal.aborted) this.#indexes.forget(chart, access);
      throw error;
    }
  }

  async #fromListing(chart: RemoteChart, listing: Listing, own: Access, download: Download): Promise<Found> {
    const [reference] = listing.urls;
    if (reference === undefined) {
      throw chartError(
        `${chart.repo} lists ${chart.name} ${listing.version} without a URL`,
        'Have it published again, or use another version.',
      );
    }
    const verify = (archive: Buffer, url: URL): void => {
      const { digest } = listing;
      if (digest === undefined || own.registry?.verifyDigests === false || digest === sha256(archive)) return;
      const fix = `Have it published again. To take it as it is, as Helm does, set verifyDigests: false in a registries entry for ${chart.repo}.`;
      throw wrongDigest(url, digest, sha256(archive), fix);
    };
    // An index may point into a registry. Its digest is then the archive's or the manifest's.
    const [, repo, name, version = listing.version] = OCI_REFERENCE.exec(reference) ?? [];
    if (repo !== undefined && name !== undefined && URL.canParse(reference)) {
      const pulled = await this.#fromRegistry({ ...chart, repo, name, version }, download);
      if (listing.digest !== sha256(pulled.manifest)) verify(pulled.archive, new URL(reference));
      return pulled;
    }

    const url = follow(indexUrl(chart.repo), reference);
    const hasOtherEntry = url.origin !== own.origin && registryFor(url.href, download.registries);
    const access = hasOtherEntry ? await this.#logins.accessTo(url.href, download.registries) : own;
    const answer = await this.#http.get({
      url,
      access,
      authorization: authorizationOf(access.login),
      maxBytes: LIMITS.archiveBytes,
      signal: download.signal,
    });
    const hint = 'The index lists a file that is gone. Have it published again, or use another version.';
    const archive = bodyOf(answer, access, hint);
    verify(archive, url);
    return {
      archive,
      location: { type: 'repository', repo: chart.repo, name: chart.name, version: listing.version },
    };
  }
}
