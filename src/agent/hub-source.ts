import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import { remember } from '../collections.ts';
import { FermataError } from '../errors.ts';
import type { ContentSource } from '../fleet/desired-set.ts';
import { sha256 } from '../json.ts';
import type { Loaded } from '../pass/run-pass.ts';
import { openRecord } from '../versioned.ts';
import { unpackBundle, type Bundle } from './bundles.ts';
import type { Download, HubClient } from './hub-client.ts';
import { IndexLineage } from './index-lineage.ts';
import { INDEX_FORMAT, unpackScope, type Index } from './protocol.ts';

/** A cluster's desired set as the hub publishes it. A bundle is fetched only when the pass asks for its content. */
export class HubSource {
  readonly #client: HubClient;
  readonly #cluster: string;
  readonly #folder: string;
  #last: Download | undefined;

  constructor(client: HubClient, cluster: string, cacheDir: string) {
    this.#client = client;
    this.#cluster = cluster;
    this.#folder = join(cacheDir, 'bundles', cluster);
  }

  /** One conditional request. `digest` changes when anything in the index does. */
  async index(): Promise<{ index: Index; digest: string }> {
    const download = await this.#client.download(`/clusters/${this.#cluster}/index`, this.#last);
    const index = openRecord(INDEX_FORMAT, () => download.body.toString('utf8'));
    if (index.set.cluster !== this.#cluster)
      throw new FermataError('hub', `the hub sent the index of ${index.set.cluster}`);
    this.#last = download;
    return { index, digest: download.digest };
  }

  loaded(index: Index): Loaded & { readonly lineage: IndexLineage } {
    const fetched = new Map<string, Promise<Bundle>>();
    const open = async <T extends Bundle['type']>(
      type: T,
      digest: string,
    ): Promise<Extract<Bundle, { type: T }>> => {
      const address = index.bundles[digest];
      const bundle =
        address === undefined ? undefined : await remember(fetched, address, () => this.#bundle(address));
      if (bundle?.type !== type)
        throw new FermataError('hub', `the hub's index lacks a ${type} bundle that it needs`);
      return bundle as Extract<Bundle, { type: T }>;
    };
    const content: ContentSource = {
      release: async (release) => (await open('release', release.content)).content,
      config: async (config) => (await open('config', config.content)).content,
      recipe: async (config) => (await open('recipe', config.content)).content,
      chart: async (chart) => (await open('chart', chart.digest)).content,
      scope: () =>
        index.scope === undefined
          ? Promise.reject(new FermataError('hub', "the hub's index lacks the cluster's variables"))
          : Promise.resolve(unpackScope(index.scope)),
    };
    return {
      desired: { set: index.set, content },
      commit: index.commit,
      staging: index.staging,
      lineage: new IndexLineage(index),
    };
  }

  /** Removes the cached bundles that the index no longer names. */
  async trim(index: Index): Promise<void> {
    const used = new Set(Object.values(index.bundles));
    const names = await readdir(this.#folder).catch(() => []);
    await Promise.all(
      names.filter((name) => !used.has(name)).map((name) => rm(join(this.#folder, name), { force: true })),
    );
  }

  async #bundle(address: string): Promise<Bundle> {
    const path = join(this.#folder, address);
    const cached = await readFile(path).catch(() => undefined);
    if (cached && sha256(cached) === address) return unpackBundle(cached);

    const { body, digest } = await this.#client.download(`/clusters/${this.#cluster}/bundles/${address}`);
    if (digest !== address)
      throw new FermataError('hub', `bundle ${address.slice(0, 12)} is truncated or altered`, {
        hint: 'The next pass fetches it again.',
      });
    const draft = join(this.#folder, randomUUID());
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await writeFile(draft, body);
    await rename(draft, path);
    return unpackBundle(body);
  }
}
