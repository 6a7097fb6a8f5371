import { groupBy } from '../collections.ts';
import { splitReleaseId } from '../fleet/desired-set.ts';
import { tierOf } from '../fleet/kinds.ts';
import { idOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import type { JsonObject } from '../json.ts';
import type { Deletion } from './deletion.ts';
import type { Writer } from './observations.ts';
import type { Progress } from './states.ts';

/** One object to apply, with its owner's marks. `previous` tells a client-side apply what to remove. */
export interface Write {
  readonly object: KubeObject;
  readonly writer: Writer;
  readonly previous: readonly KubeObject[];
}

export interface HookRun {
  /** Its place among the hooks of Helm's record. */
  readonly index: number;
  readonly write: Write;
  readonly replaces: Deletion | undefined;
  /** Its object exists, and no delete policy clears it away first. */
  readonly isLeftOver: boolean;
  /** When an earlier pass started it. It is then only waited for. */
  readonly started: number | undefined;
  /** That pass saw it fail, and was interrupted before it cleaned up. */
  readonly hasFailed: boolean;
  readonly ifItFails: readonly Deletion[];
}

/** One write to a cluster, or one wait. Those about a record are about a record of the release in hand. */
export type Operation =
  | { readonly type: 'create-namespace'; readonly name: string }
  /** Changes an object's owner in place. `mark` is for one that is the owner's already. */
  | {
      readonly type: 'adopt' | 'move' | 'mark';
      readonly live: KubeObject;
      readonly write: Write;
      readonly fieldsFrom: readonly string[];
      /** It also gets the fields that the object's last tool applied. */
      readonly inherits: boolean;
    }
  /** Clears what would make an apply fail, or leave fields behind. */
  | {
      readonly type: 'prepare';
      readonly live: KubeObject;
      readonly manager: string;
      readonly fieldsFrom: readonly string[] | undefined;
      readonly overwriteWith: KubeObject | undefined;
      readonly patch: JsonObject | undefined;
    }
  /** Side by side. The kinds of any CRDs among them are served when it ends. */
  | { readonly type: 'apply'; readonly writes: readonly Write[] }
  /** Without `write`, Flux makes the new object. */
  | { readonly type: 'recreate'; readonly deletion: Deletion; readonly write: Write | undefined }
  | { readonly type: 'delete'; readonly deletions: readonly Deletion[]; readonly wait: boolean }
  /** `null` takes the mark away. */
  | {
      readonly type: 'mark-let-go';
      readonly objects: readonly KubeObject[];
      readonly field: 'labels' | 'annotations';
      readonly fleet: string | null;
    }
  | { readonly type: 'keep-claims' | 'await-gone'; readonly live: KubeObject }
  | {
      readonly type: 'run-hooks';
      readonly revision: number;
      readonly event: string;
      readonly runs: readonly HookRun[];
      readonly afterwards: readonly Deletion[];
    }
  /** A hook that is running is never cut short. How it ends does not matter. */
  | { readonly type: 'await-hook'; readonly hook: KubeObject; readonly started: number }
  | { readonly type: 'wait'; readonly objects: readonly KubeObject[] }
  /** Notes in the ledger where a later pass would go on. */
  | { readonly type: 'checkpoint'; readonly phase: Progress['phase'] }
  /** `keys` are those of the objects in its manifest. */
  | {
      readonly type: 'create-record';
      readonly revision: number;
      readonly secret: KubeObject;
      readonly keys: readonly string[];
    }
  | {
      readonly type: 'mark-record';
      readonly revision: number;
      readonly status: string;
      readonly description?: string;
    }
  | { readonly type: 'delete-records'; readonly revisions: readonly number[]; readonly isLast: boolean }
  /** From where another tool kept them. `from` is the id that they had there. */
  | { readonly type: 'move-records'; readonly from: string }
  /** Makes a revision the fleet's own, as it is. */
  | { readonly type: 'accept-record'; readonly revision: number; readonly labels: Record<string, string> }
  /** Takes objects out of every record of a release, so that no Helm command touches them. */
  | { readonly type: 'unlist'; readonly release: string; readonly keys: readonly string[] }
  /** `change` gives a merge patch for the object as it is by then. With `patience`, its controller gets to go first. */
  | {
      readonly type: 'edit-tool';
      readonly live: KubeObject;
      readonly text: string;
      readonly change: (live: KubeObject) => JsonObject | undefined;
      readonly patience?: number | undefined;
    }
  /** On another tool's own objects. None of them takes anything else with it. */
  | { readonly type: 'suspend-tool' | 'detach-helm-release' | 'delete-summary'; readonly live: KubeObject }
  | { readonly type: 'flux-suspend' | 'flux-resume' | 'flux-detach' | 'flux-tidy' }
  /** Has Flux make the revision. `clears` is what must go first, because the chart changes. */
  | {
      readonly type: 'flux-release';
      readonly helpers: readonly KubeObject[];
      readonly helmRelease: KubeObject;
      readonly keys: readonly string[];
      readonly clears: 'HelmRelease' | 'HelmChart' | undefined;
    };

export type OperationOf<Type> = Operation & { readonly type: Type };

export interface Decision {
  /** Any of these prevents every operation. */
  readonly blocks: readonly string[];
  readonly notes: readonly string[];
  readonly operations: readonly Operation[];
}

/** Items grouped by tier, first to last. Those of one tier can be handled side by side. */
export function inTiers<T>(items: readonly T[], objectOf: (item: T) => KubeObject): T[][] {
  const tiers = groupBy(items, (item) => tierOf(idOf(objectOf(item))));
  return [...tiers].sort(([left], [right]) => left - right).map(([, group]) => group);
}

/** In the reverse of the order of applying. With `wait`, each tier is gone before the next begins. */
export function deleteInTiers(all: readonly Deletion[], wait: boolean): Operation[] {
  const tiers = inTiers(all, ({ object }) => object).reverse();
  return tiers.map((deletions) => ({ type: 'delete', deletions, wait }));
}

/** One line for each thing that a person would call a step. */
export function describeOperation(operation: Operation): string[] {
  const deletes = ({ object }: Deletion): string => `delete ${nameOf(object)}`;
  switch (operation.type) {
    case 'create-namespace':
      return [`create Namespace/${operation.name}`];
    case 'adopt':
    case 'move':
      return [`${operation.type} ${nameOf(operation.live)}`];
    case 'apply':
      return operation.writes.map(({ object }) => `apply ${nameOf(object)}`);
    case 'recreate':
      return [`recreate ${nameOf(operation.deletion.object)}`];
    case 'delete':
      return operation.deletions.map(deletes);
    case 'mark-let-go':
      return operation.fleet === null
        ? []
        : operation.objects.map((object) => `mark ${nameOf(object)} as let go`);
    case 'keep-claims':
      return [`detach the claims of ${nameOf(operation.live)}`];
    case 'run-hooks':
      return [
        ...operation.runs.map(({ write }) => `run the ${operation.event} hook ${nameOf(write.object)}`),
        ...operation.afterwards.map(deletes),
      ];
    case 'wait':
      return ['wait until it is ready'];
    case 'create-record':
      return [`record revision ${operation.revision}`];
    case 'mark-record':
      return [`mark revision ${operation.revision} as ${operation.status}`];
    case 'delete-records':
      return operation.revisions.map((revision) => `delete the record of revision ${revision}`);
    case 'move-records':
      return [`move its records here from Namespace/${splitReleaseId(operation.from).namespace}`];
    case 'accept-record':
      return [`take over revision ${operation.revision}`];
    case 'edit-tool':
      return [operation.text];
    case 'suspend-tool':
      return [`suspend ${nameOf(operation.live)}`];
    case 'detach-helm-release':
      return [`suspend ${nameOf(operation.live)} and then delete it, which leaves its release running`];
    case 'delete-summary':
      return [`delete ${nameOf(operation.live)}, which leaves all that it deployed`];
    case 'flux-release':
      return [`write ${nameOf(operation.helmRelease)}, and wait for Flux`];
    case 'flux-detach':
      return ['delete its HelmRelease'];
    default:
      return [];
  }
}
