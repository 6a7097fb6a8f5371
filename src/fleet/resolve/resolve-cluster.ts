import { FermataError } from '../../errors.ts';
import { digestOf } from '../../json.ts';
import { DependencyGraph } from '../dependency-graph.ts';
import {
  mayBeEncrypted,
  type ConfigContent,
  type ContentSource,
  type Desired,
  type DesiredConfig,
  type DesiredRelease,
} from '../desired-set.ts';
import { DEFAULT_LIMITS } from '../documents.ts';
import type { Cluster, Fleet } from '../load-fleet.ts';
import { distinctProblems, Problems, type Problem } from '../problem.ts';
import { remotesOf } from '../recipe.ts';
import { selects } from '../selector.ts';
import { onLine, type Scope } from '../substitution.ts';
import { refuseForFlux } from './flux-limits.ts';
import { Listing } from './listing.ts';
import { settleConfigs, settleReleases } from './members.ts';
import { orderMembers, type Members } from './ordering.ts';
import { contentOf } from './resolve-config.ts';
import type { ReleaseDefinition } from './resolve-release.ts';

export interface Resolved {
  readonly desired: Desired;
  /** Clusters with the same `contents` want the same releases and config. */
  readonly contents: string;
  readonly listing: Listing;
}

export type Resolution =
  ({ readonly valid: true } & Resolved) | { readonly valid: false; readonly problems: readonly Problem[] };

/**
 * What one commit wants of one cluster. It needs no cluster, network or key.
 * `complete` is false for a fleet of which some documents could not be read. `suspended` overrides releases'
 * own `suspend`, by id.
 */
export async function resolveCluster(
  fleet: Fleet,
  cluster: Cluster,
  complete = true,
  suspended?: ReadonlyMap<string, boolean>,
): Promise<Resolution> {
  const { previousName, engine, suspend, decommission } = cluster.spec;
  const profiles = decommission
    ? []
    : fleet.profiles.filter(({ selector }) => selects(selector, cluster.labels));
  const order = new DependencyGraph();
  for (const { name, dependsOn } of profiles)
    for (const other of dependsOn) order.add(name, other, undefined);
  const scope = fleet.scopeOf(cluster);
  const problems = new Problems();
  const selection = { profiles, order, scope, sources: fleet.sources, problems };

  const members = { releases: await settleReleases(selection), configs: await settleConfigs(selection) };
  const ordering = orderMembers({ ...members, complete: complete && problems.list.length === 0 }, selection);
  if (engine === 'flux')
    for (const release of members.releases) refuseForFlux(release, fleet.spec.registries, problems);
  if (problems.list.length > 0) return { valid: false, problems: distinctProblems(problems.list) };

  const defined = suspended
    ? members.releases.map((one) => ({
        ...one,
        definition: withSuspend(one.definition, suspended.get(one.id)),
      }))
    : members.releases;
  const releases = defined.map(({ id, definition, winners }): DesiredRelease => ({
    ...definition.release,
    profile: winners[0].name,
    needs: ordering.needsOf(id),
    config: ordering.configOf(id),
  }));
  const configContent = new Map<string, ConfigContent>();
  const hasBuilt = members.configs.some(({ definition }) => definition.built);
  const configs = members.configs.map(({ id, definition, winners, parts }): DesiredConfig => {
    const { path, git, ref, url, patches, namespace, after, ...policy } = definition.entry;
    const { built } = definition;
    const { content, digest } = contentOf(parts);
    if (!built) configContent.set(id, content);
    const [{ priority }] = winners;
    return {
      id,
      path,
      namespace,
      profile: winners[0].name,
      content: built?.digest ?? digest,
      encrypted: built?.encrypted ?? content.encrypted.length > 0,
      needs: ordering.needsOf(id),
      policy,
      ...(built && { built: { remotes: remotesOf(built.recipe.input) } }),
      ...(hasBuilt && priority !== 0 && { priority }),
    };
  });

  const { registries, flux, maxUninstalls, approvedUninstalls } = fleet.spec;
  const unlessDefault = (limit: keyof typeof DEFAULT_LIMITS): number | undefined =>
    fleet.spec[limit] === DEFAULT_LIMITS[limit] ? undefined : fleet.spec[limit];
  const isEncrypted = [...releases, ...configs].some(mayBeEncrypted);
  const scopeDigest = isEncrypted ? digestOf({ ...scope, vars: onLine(scope.vars, 0) }) : undefined;
  const contents = digestOf([
    engine,
    scopeDigest,
    defined.map(({ definition }) => definition.digest),
    releases.map(({ profile, needs, config }) => [profile, needs, config]),
    configs,
  ]);
  const own = {
    fleet: fleet.name,
    cluster: cluster.name,
    previousName,
    connection: cluster.connection,
    suspend,
    ...(decommission && { decommission }),
  };
  const set = {
    ...own,
    engine,
    scope: scopeDigest,
    releases,
    configs,
    digest: digestOf([own, contents]),
    registries,
    flux,
    maxUninstalls,
    maxPrunes: unlessDefault('maxPrunes'),
    maxFleetUninstalls: unlessDefault('maxFleetUninstalls'),
    approvedUninstalls,
  };
  const content = contentSource(members, configContent, scope);
  return { valid: true, desired: { set, content }, contents, listing: new Listing(fleet, cluster, members) };
}

function withSuspend(definition: ReleaseDefinition, suspend: boolean | undefined): ReleaseDefinition {
  if (suspend === undefined || suspend === definition.release.policy.suspend) return definition;
  const release = { ...definition.release, policy: { ...definition.release.policy, suspend } };
  return { ...definition, release, digest: digestOf(release) };
}

function contentSource(
  { releases, configs: entries }: Omit<Members, 'complete'>,
  configs: ReadonlyMap<string, ConfigContent>,
  scope: Scope,
): ContentSource {
  const found = <T>(value: T | undefined, subject: string): Promise<T> =>
    value === undefined
      ? Promise.reject(new FermataError('config', `${subject} is not part of cluster ${scope.name}`))
      : Promise.resolve(value);
  const definitions = releases.map((release) => release.definition);
  return {
    release: ({ id }) => found(definitions.find(({ release }) => release.id === id)?.content, id),
    config: ({ id }) => found(configs.get(id), id),
    recipe: ({ id }) => found(entries.find((entry) => entry.id === id)?.definition.built?.recipe, id),
    chart: async ({ digest, path }) => {
      const chart = definitions.find(({ localChart }) => localChart?.ref.digest === digest)?.localChart;
      return (await found(chart, path)).load();
    },
    scope: () => Promise.resolve(scope),
  };
}
