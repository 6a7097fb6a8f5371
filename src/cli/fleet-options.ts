import { tmpdir } from 'node:os';

import { someOf } from '../collections.ts';
import { FermataError } from '../errors.ts';
import type { Desired } from '../fleet/desired-set.ts';
import { loadFleet, type Cluster, type Fleet } from '../fleet/load-fleet.ts';
import { Problems, Refused, reportProblems, type Refusal } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { parseSelector, selects } from '../fleet/selector.ts';
import { suggest } from '../fleet/suggest.ts';
import { forgeSetting } from '../forges/settings.ts';
import { Checkout } from '../git/checkout.ts';
import { openRepository } from '../git/open-repository.ts';
import type { Repository, Snapshot } from '../git/repository.ts';
import type { Host, Output } from './console.ts';

/** The flags that every command on a fleet takes. */
export interface FleetOptions {
  readonly repo: string;
  readonly path?: string;
  readonly ref?: string;
  readonly cluster?: readonly string[];
  readonly selector?: string;
  readonly output: Output;
}

export async function usingRepository<T>(
  options: FleetOptions,
  { env }: Host,
  use: (repository: Repository) => Promise<T>,
): Promise<T> {
  const token = (): Promise<string | undefined> => Promise.resolve(forgeSetting(env, 'TOKEN')?.value);
  const repository = await openRepository({
    address: options.repo,
    root: options.path ?? '',
    directory: tmpdir(),
    token,
    env,
  });
  try {
    return await use(repository);
  } finally {
    await repository.close();
  }
}

/** `ref`, or else the working tree. A URL has none, and gives its default branch. */
export function snapshotOf(repository: Repository, ref: string | undefined): Promise<Snapshot> {
  return ref === undefined && repository instanceof Checkout
    ? repository.workingTree()
    : repository.at(ref ?? 'HEAD');
}

/** For a command that edits files. `doing` says which, as in `lock writes fermata.lock`. */
export async function requireWorkingTree(
  repository: Repository,
  doing: string,
): Promise<Snapshot & { readonly root: string }> {
  if (repository instanceof Checkout) {
    const snapshot = await repository.workingTree();
    if (snapshot.commit === undefined) return { ...snapshot, root: repository.root };
  }
  throw new FermataError('usage', `${doing}, so it needs a working tree`, { hint: 'Run it in a clone.' });
}

export function selectClusters<T extends Pick<Cluster, 'name' | 'labels'>>(
  clusters: readonly T[],
  options: Pick<FleetOptions, 'cluster' | 'selector'>,
): T[] {
  const names = clusters.map((cluster) => cluster.name);
  const unknown = options.cluster?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const hint =
      suggest(unknown, names) ??
      (names.length > 0 ? `It has ${someOf(names, 10)}.` : 'Add one under clusters/.');
    throw new FermataError('usage', `the fleet has no cluster ${unknown}`, { hint });
  }
  const selector = options.selector === undefined ? {} : parseSelector(options.selector);
  const selected = clusters.filter(
    ({ name, labels }) => (options.cluster?.includes(name) ?? true) && selects(selector, labels),
  );
  if (selected.length === 0 && options.selector !== undefined) {
    throw new FermataError('usage', `no cluster matches ${options.selector}`, {
      hint: "Compare it with the clusters' labels.",
    });
  }
  return selected;
}

/** The fleet of a snapshot. If it is invalid, the refusal holds every problem, those of single clusters too. */
export async function requireFleet(snapshot: Snapshot): Promise<Fleet> {
  const reading = await loadFleet(snapshot.tree);
  if (reading.valid) return reading.fleet;
  const { partial } = reading;
  const refusals = await resolveEach(partial, partial.clusters, () => undefined, false);
  throw new Refused(reportProblems(reading.problems, refusals));
}

/** Hands each valid cluster to `use`, one at a time so that a large fleet needs little memory. It may find more problems. */
export async function resolveEach(
  fleet: Fleet,
  clusters: readonly Cluster[],
  use: (desired: Desired) => unknown,
  complete = true,
): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  for (const cluster of clusters) {
    const resolution = await resolveCluster(fleet, cluster, complete);
    const problems = new Problems();
    if (resolution.valid) await problems.settle(Promise.resolve(use(resolution.desired)));
    else problems.list.push(...resolution.problems);
    if (problems.list.length > 0) refusals.push({ cluster: cluster.name, problems: problems.list });
  }
  return refusals;
}
