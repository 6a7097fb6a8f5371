import type { History } from '../decide/history.ts';
import type { Fleets } from '../decide/ownership.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import type { KubeObject } from '../fleet/objects.ts';
import type { FluxObjects } from '../flux/flux-objects.ts';
import { observe } from '../flux/state.ts';
import type { HelmRecords } from '../helm/records.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KeptObjects } from './kept-objects.ts';
import type { Unexecuted } from './unexecuted.ts';

/** The ways to look at one cluster. Nothing here can write to it. */
export interface Observer extends Fleets {
  readonly set: DesiredSet;
  readonly kube: KubeClient;
  readonly records: HelmRecords;
  readonly flux: FluxObjects;
  readonly kept: KeptObjects;
  readonly unexecuted: Unexecuted;
  /** The keys of what `fermata takeover` has stopped or freed in this pass, or in a dry run would have. */
  readonly freed: Set<string>;
  /** Every Argo CD Application of the cluster, read once. */
  applications(): Promise<KubeObject[]>;
  /** Is told of each object that an error may quote, to learn its secret values. */
  noticed(objects: readonly KubeObject[]): void;
  /** The keys of the cluster's CRDs, read once. */
  crdKeys(): Promise<ReadonlySet<string>>;
  /** Every HorizontalPodAutoscaler of the cluster, read once. */
  autoscalers(): Promise<KubeObject[]>;
}

/** A release's revisions as they are now. Only its HelmRelease can tell which of them Flux made for Fermata. */
export async function currentHistory(
  { records, flux, ledger, unexecuted }: Observer,
  id: string,
): Promise<History> {
  const history = unexecuted.history(id, await records.history(id));
  return ledger.releases[id]?.engine === 'flux' ? observe(await flux.read(id), history).history : history;
}

/** The keys of what a release has, or would have by now if the pass were not a dry run. */
export async function keysOfRelease(
  { records, unexecuted }: Observer,
  id: string,
  history?: History,
): Promise<readonly string[]> {
  return unexecuted.releases.get(id) ?? records.keysOf(id, history ?? (await records.history(id)));
}
