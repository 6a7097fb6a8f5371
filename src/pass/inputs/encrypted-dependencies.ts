import { sortedSet } from '../../collections.ts';
import { appliedOf, type Ledger } from '../../decide/ledger.ts';
import { DependencyGraph } from '../../fleet/dependency-graph.ts';
import { definitionOf, type DesiredSet } from '../../fleet/desired-set.ts';
import type { Inputs } from './inputs.ts';
import { keyOfSource } from './values-from.ts';

/**
 * Adds the dependencies that resolving could not see: on config that a release reads by `valuesFrom`, where
 * SOPS encrypted even the object's name.
 */
export async function withEncryptedConfigDependencies(
  set: DesiredSet,
  ledger: Ledger,
  inputs: Inputs,
): Promise<DesiredSet> {
  if (!set.releases.some((release) => release.valuesFrom.length > 0)) return set;
  const providers = new Map<string, string>();
  for (const config of set.configs.filter(({ encrypted }) => encrypted)) {
    const listed = Object.keys(ledger.objects).filter((key) => ledger.objects[key]?.entry === config.id);
    const isChanged = appliedOf(ledger.configs[config.id]) !== definitionOf(config, set);
    // If it cannot be decrypted, its own step says so, and holds those that read what it had before.
    const keys = isChanged ? await inputs.keysOf(config).catch(() => listed) : listed;
    for (const key of keys) providers.set(key, config.id);
  }

  const graph = new DependencyGraph();
  for (const { id, needs } of [...set.configs, ...set.releases])
    for (const other of needs) graph.add(id, other, undefined);
  const releases = set.releases.map((release) => {
    const found = release.valuesFrom.flatMap(
      (reference) => providers.get(keyOfSource(release, reference)) ?? [],
    );
    const configs = found.filter((config) => graph.prefer(release.id, config, undefined));
    return {
      ...release,
      needs: sortedSet([...release.needs, ...configs]),
      config: sortedSet([...release.config, ...configs]),
    };
  });
  return { ...set, releases };
}
