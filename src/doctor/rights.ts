import { groupBy, someOf, sortedSet } from '../collections.ts';
import { SYSTEM_NAMESPACE } from '../decide/marks.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import { CRD } from '../fleet/kinds.ts';
import { idOfKey } from '../fleet/objects.ts';
import { HELM_RELEASE, SOURCE_KINDS } from '../flux/flux-api.ts';
import type { KubeClient } from '../kube/client.ts';
import { isAllowed, type Right } from '../kube/self-review.ts';

const READ = ['get', 'list'];
const MANAGE = ['get', 'list', 'create', 'update', 'patch', 'delete'];

/** Verbs on a kind, as `KIND.GROUP/NAMESPACE`. With no namespace they are needed across the cluster. */
type Need = readonly [place: string, verbs: readonly string[]];

export function isAdmin(kube: KubeClient): Promise<boolean> {
  return isAllowed(kube, { verb: '*', group: '*', resource: '*' });
}

/** What a pass needs and this user lacks. `keys` are those of the objects that the cluster is to have. */
export async function missingRights(
  kube: KubeClient,
  set: DesiredSet,
  keys: readonly string[],
): Promise<Right[]> {
  const catalog = await kube.discovery.catalog();
  const rights = new Map<string, Right>();
  for (const [place, verbs] of needsOf(set, keys)) {
    const id = idOfKey(`${place}/`);
    // A kind that is not served yet has no name to ask by.
    const { group, plural: resource, namespaced } = catalog.find(id) ?? {};
    if (group === undefined || resource === undefined) continue;
    const namespace = (namespaced && id.namespace) || undefined;
    for (const verb of verbs)
      rights.set([verb, group, resource, namespace].join(), { verb, group, resource, namespace });
  }
  const lacking = await Promise.all(
    [...rights.values()].map(async (right) => ((await isAllowed(kube, right)) ? [] : [right])),
  );
  return lacking.flat();
}

function needsOf({ releases, engine }: DesiredSet, keys: readonly string[]): Need[] {
  const namespaces = sortedSet(releases.map(({ namespace }) => namespace));
  const each = (kinds: readonly string[], within: readonly string[], verbs: readonly string[]): Need[] =>
    kinds.flatMap((kind) => within.map((namespace): Need => [`${kind}/${namespace}`, verbs]));
  const forFlux = engine === 'flux' ? [HELM_RELEASE, ...SOURCE_KINDS] : [];
  return [
    ...each(['Lease.coordination.k8s.io', 'Secret', 'ConfigMap'], [SYSTEM_NAMESPACE], MANAGE),
    ['Namespace/', ['get', 'create']],
    [`${CRD}/`, READ],
    ...each(['Secret', 'HorizontalPodAutoscaler.autoscaling', HELM_RELEASE, ...forFlux], [''], ['list']),
    ...each(['Secret', ...forFlux], namespaces, MANAGE),
    ...each(['Pod', 'ReplicaSet.apps', 'PersistentVolumeClaim'], namespaces, READ),
    ...keys.map((key): Need => [key.split('/', 2).join('/'), MANAGE]),
  ];
}

/** One line for the resources that lack the same verbs in the same places: `get, list on pods in shop, web`. */
export function describeRights(rights: readonly Right[]): string[] {
  const resourceOf = ({ resource, group }: Right): string => [resource, group].filter(Boolean).join('.');
  const places = [...groupBy(rights, (right) => `${resourceOf(right)} ${right.namespace ?? ''}`).values()];
  const verbsOf = (place: readonly Right[]): string => place.map(({ verb }) => verb).join(', ');
  const alike = groupBy(places, (place) => `${verbsOf(place)} on ${resourceOf(place[0])}`);
  return [...alike].map(([what, where]) => {
    const namespaces = where.flatMap(([{ namespace }]) => namespace ?? []);
    return `${what} ${namespaces.length < where.length ? 'across the cluster' : `in ${someOf(namespaces)}`}`;
  });
}
