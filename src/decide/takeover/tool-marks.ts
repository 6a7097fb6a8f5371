import { groupOf, keyOf, type KubeObject } from '../../fleet/objects.ts';
import { objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { entriesOf } from '../managed-fields.ts';
import { annotationOf, markedRelease } from '../marks.ts';

// The marks that Flux, Argo CD and Sveltos leave on what they apply.

export const KUSTOMIZATION = 'Kustomization.kustomize.toolkit.fluxcd.io';
export const HELM_RELEASE = 'HelmRelease.helm.toolkit.fluxcd.io';
export const APPLICATION = 'Application.argoproj.io';
export const APPLICATION_SET = 'ApplicationSet.argoproj.io';
export const SVELTOS = 'config.projectsveltos.io';
export const SKIP_RECONCILE = 'argocd.argoproj.io/skip-reconcile';

const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
const INSTANCE_LABELS = ['argocd.argoproj.io/instance', 'app.kubernetes.io/instance'];
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
const PROFILE_NAME = 'projectsveltos.io/owner-name';
/** By the prefix of the two labels that name one. The last two are the Flux Operator's. */
const FLUX_KINDS = {
  'kustomize.toolkit.fluxcd.io': KUSTOMIZATION,
  'helm.toolkit.fluxcd.io': HELM_RELEASE,
  'resourceset.fluxcd.controlplane.io': 'ResourceSet.fluxcd.controlplane.io',
  'fluxcd.controlplane.io': 'FluxInstance.fluxcd.controlplane.io',
};
/** What each tool goes by when it prunes. */
const OWNING_KEY =
  /^(argocd\.argoproj\.io\/(tracking-id|installation-id|instance)|(kustomize\.toolkit\.fluxcd|(resourceset\.)?fluxcd\.controlplane)\.io\/name(space)?|projectsveltos\.io\/(owner-|reference-|clustersummary|deploymenttype|hash|reason).*)$/;

/** Names the object of a tool that applied another. */
export interface ToolMark {
  readonly tool: 'Flux' | 'Argo CD' | 'Sveltos';
  /** As `Kind.group`. */
  readonly kind: string;
  /** Absent if the mark does not say. */
  readonly namespace?: string | undefined;
  readonly name: string;
  /** The annotation that it is read from. */
  readonly annotation?: string;
  /** It is read from a label that charts set too, so it counts only if the Application lists the object. */
  readonly isCommonLabel?: boolean;
  /** Nothing else shows that the tool was ever here. */
  readonly isGuess?: true | undefined;
}

export function toolMarksOn(live: KubeObject): ToolMark[] {
  const labels = live.metadata.labels ?? {};
  const flux = Object.entries(FLUX_KINDS).flatMap(([prefix, kind]): ToolMark[] => {
    const [namespace, name] = [labels[`${prefix}/namespace`], labels[`${prefix}/name`]];
    return namespace && name ? [{ tool: 'Flux', kind, namespace, name }] : [];
  });
  return [...flux, ...argoMarks(live), ...sveltosMarks(live)];
}

function argoMarks(live: KubeObject): ToolMark[] {
  const [tracked] = annotationOf(live, TRACKING_ID)?.split(':') ?? [];
  const isSynced = entriesOf(live).some((entry) => textAt(entry, 'manager')?.startsWith('argocd'));
  const [label] =
    markedRelease(live) && !isSynced
      ? []
      : INSTANCE_LABELS.flatMap((key) => live.metadata.labels?.[key] ?? []);
  const [name, namespace] = (tracked || label)?.split('_').reverse() ?? [];
  const how = tracked
    ? { annotation: TRACKING_ID }
    : { isCommonLabel: true, isGuess: !isSynced || undefined };
  return name ? [{ tool: 'Argo CD', kind: APPLICATION, namespace, name, ...how }] : [];
}

function sveltosMarks(live: KubeObject): ToolMark[] {
  const name = annotationOf(live, PROFILE_NAME);
  const kind = annotationOf(live, 'projectsveltos.io/owner-kind') ?? 'ClusterProfile';
  if (name) return [{ tool: 'Sveltos', kind: `${kind}.${SVELTOS}`, name, annotation: PROFILE_NAME }];
  // Before it had annotations, Sveltos named the profile as an owner.
  return objectsAt(live, 'metadata', 'ownerReferences')
    .filter(isSveltosOwner)
    .map((owner) => ({
      tool: 'Sveltos',
      kind: `${textAt(owner, 'kind') ?? ''}.${SVELTOS}`,
      name: textAt(owner, 'name') ?? '',
    }));
}

export function isSveltosOwner(reference: JsonObject): boolean {
  return groupOf(textAt(reference, 'apiVersion') ?? '').endsWith('projectsveltos.io');
}

/** The merge patch that takes the marks away, so that the tool can never prune the object. Nothing if it has none. */
export function unmarking(live: KubeObject): JsonObject | undefined {
  const cleared = (field: 'labels' | 'annotations'): JsonObject | undefined => {
    const keys = Object.keys(live.metadata[field] ?? {}).filter((key) => OWNING_KEY.test(key));
    return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, null])) : undefined;
  };
  const owners = objectsAt(live, 'metadata', 'ownerReferences');
  const metadata = {
    labels: cleared('labels'),
    annotations: cleared('annotations'),
    ownerReferences: owners.some(isSveltosOwner) ? owners.filter((one) => !isSveltosOwner(one)) : undefined,
  };
  return Object.values(metadata).some(Boolean) ? { metadata } : undefined;
}

/** The merge patch that has Flux or Argo CD go on applying an object, and never prune it. Nothing if neither would. */
export function sparing(live: KubeObject): JsonObject | undefined {
  const kinds = toolMarksOn(live).flatMap(({ kind, isGuess }) => (isGuess ? [] : [kind]));
  const options = annotationOf(live, SYNC_OPTIONS)?.split(',') ?? [];
  const wanted = {
    [FLUX_PRUNE]: kinds.includes(KUSTOMIZATION) && 'disabled',
    [SYNC_OPTIONS]:
      kinds.includes(APPLICATION) && [...new Set([...options, 'Prune=false', 'Delete=false'])].join(),
  };
  const lacking = Object.entries(wanted).filter(([key, value]) => value && annotationOf(live, key) !== value);
  return lacking.length > 0 ? { metadata: { annotations: Object.fromEntries(lacking) } } : undefined;
}

/** The keys of the objects that a Kustomization, ResourceSet or Application says that it applies. */
export function inventoryOf(applier: KubeObject): string[] {
  const keyFrom = (parts: (string | undefined)[]): string => {
    const [namespace = '', name = '', group, kind] = parts;
    return `${[kind, group].filter(Boolean).join('.')}/${namespace}/${name}`;
  };
  return [
    // In an inventory, a colon in a name is two underscores.
    ...objectsAt(applier, 'status', 'inventory', 'entries').map((entry) =>
      keyFrom(/^([^_]*)_(.+?)_([^_]*)_([^_]+)$/.exec(textAt(entry, 'id') ?? '')?.slice(1) ?? []).replaceAll(
        '__',
        ':',
      ),
    ),
    ...objectsAt(applier, 'status', 'resources')
      .filter((resource) => valueAt(resource, 'hook') !== true)
      .map((resource) =>
        keyFrom(['namespace', 'name', 'group', 'kind'].map((field) => textAt(resource, field))),
      ),
  ];
}

/** Whether an Application deploys to the cluster that it is in. */
function deploysLocally(application: KubeObject): boolean {
  const at = (field: string): string | undefined => textAt(application, 'spec', 'destination', field);
  return at('name') === 'in-cluster' || at('server')?.startsWith('https://kubernetes.default.svc') === true;
}

/** A name is not enough: each cluster has its own `flux-system`, and a chart's labels are not Argo CD's. */
export function mayApply(
  applier: KubeObject,
  mark: ToolMark,
  marked: KubeObject,
  isSameCluster: boolean,
): boolean {
  const { name, namespace } = applier.metadata;
  if (name !== mark.name || (mark.namespace ?? namespace) !== namespace) return false;
  if (mark.tool === 'Flux') return isSameCluster || valueAt(applier, 'spec', 'kubeConfig') !== undefined;
  if (mark.tool === 'Sveltos') return true;
  if (!mark.isCommonLabel) return isSameCluster || !deploysLocally(applier);
  return deploysLocally(applier) === isSameCluster && inventoryOf(applier).includes(keyOf(marked));
}
