import type { KubeObject } from '../../fleet/objects.ts';
import type { JsonObject } from '../../json.ts';
import type { Operation } from '../operations.ts';

/** An object of another tool that applies something which git lists, or that applies another holder. */
export interface Holder {
  readonly object: KubeObject;
  /** It is in the cluster that `--from-context` names. */
  readonly isElsewhere: boolean;
  /** The holders that would undo a change to it. */
  readonly appliers: Holder[];
  /** For a HelmRelease: git lists its release. */
  hasListedRelease?: boolean;
  /** For a Sveltos profile: what it has for this cluster. */
  readonly sveltos?: SveltosView | undefined;
  /** Why it cannot be stopped. */
  readonly obstacles: string[];
}

export interface SveltosView {
  readonly summary: KubeObject | undefined;
  /** The SveltosCluster, or Cluster API's Cluster. */
  readonly cluster: KubeObject | undefined;
  /** The summaries of the other profiles on this cluster. */
  readonly others: readonly KubeObject[];
}

/** No operation if the change has been made already. */
export function editing(
  live: KubeObject,
  text: string,
  change: (live: KubeObject) => JsonObject | undefined,
  patience?: number,
): Operation[] {
  return change(live) ? [{ type: 'edit-tool', live, text, change, patience }] : [];
}
