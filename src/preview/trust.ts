import { setImmediate } from 'node:timers/promises';

import { lazy } from '../collections.ts';
import { registryFor } from '../fleet/addresses.ts';
import { reposOf, sourcesOf } from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import type { Fleet } from '../fleet/load-fleet.ts';
import { addressOf } from '../fleet/recipe.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';

/** What a plan of untrusted input may ask of the network. It all comes from the base branch. */
export interface Trust {
  readonly registries: readonly Registry[];
  /** Whether charts may be downloaded from a repository or registry. */
  readonly mayDownload: (repo: string) => Promise<boolean>;
  /** Whether a git repository or a file's address may be asked. */
  readonly mayReach: (address: string) => Promise<boolean>;
}

/** With no base, nothing is trusted. */
export function trustOf(base: Fleet | undefined): Trust {
  const registries = base?.spec.registries ?? [];
  const named = lazy(async () => {
    const [hosts, addresses] = [new Set(registries.map(({ url }) => new URL(url).host)), new Set<string>()];
    for (const cluster of base?.clusters ?? []) {
      await setImmediate();
      const resolution = base && (await resolveCluster(base, cluster));
      if (!resolution?.valid) continue;
      const { set } = resolution.desired;
      for (const { chart } of set.releases) for (const repo of reposOf(chart)) hosts.add(new URL(repo).host);
      for (const address of sourcesOf(set)) {
        addresses.add(address);
        for (const pin of base?.sources.pins.via(address) ?? []) addresses.add(addressOf(pin));
      }
    }
    return { hosts, addresses };
  });
  return {
    registries,
    mayDownload: async (repo) => (await named()).hosts.has(new URL(repo).host),
    mayReach: async (address) =>
      registryFor(address, registries) !== undefined || (await named()).addresses.has(address),
  };
}
