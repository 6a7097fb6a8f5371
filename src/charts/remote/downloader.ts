import type { Environment } from '../../environment.ts';
import type { RemoteChart } from '../../fleet/desired-set.ts';
import type { Registry } from '../../fleet/documents.ts';
import { LIMITS } from '../../fleet/limits.ts';
import { sha256 } from '../../json.ts';
import { chartError } from '../chart-error.ts';
import { unlessAborted } from '../shared-work.ts';
import { registryFor, type Access, type Logins } from './access.ts';
import { follow, HttpClient } from './http-client.ts';
import { bodyOf, wrongDigest } from './http-errors.ts';
import { Indexes, indexUrl } from './indexes.ts';
import type { Found } from './location.ts';
import { authorizationOf } from './login.ts';
import { ociAddress, pullOci, type Pulled } from './pull-oci.ts';
import type { Listing } from './repository-index.ts';
import type { Timing } from './timing.ts';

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

  /** The archive, checked against the digest that it was published with. */
  async download(chart: RemoteChart, { registries, signal }: Download): Promise<Found> {
    const { deadlineMs } = this.#timing;
    const deadline = new AbortController();
    const timer = setTimeout(() => {
      const message = `${chart.repo} did not deliver ${chart.name} ${chart.version} within ${deadlineMs / 1000} s`;
      deadline.abort(chartError(message, 'It is slow or overloaded. The next pass tries again.'));
    }, deadlineMs);
    const download = { registries, signal: AbortSignal.any([signal, deadline.signal]) };
    try {
      const found = chart.repo.startsWith('oci:')
        ? this.#fromRegistry(chart, download)
        : this.#fromRepository(chart, download);
      return await unlessAborted(found, download.signal);
    } finally {
      clearTimeout(timer);
    }
  }

  async #fromRegistry(chart: RemoteChart, { registries, signal }: Download): Promise<Pulled> {
    return pullOci(chart, await this.#logins.accessTo(ociAddress(chart), registries), this.#http, signal);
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
