import { hasCode } from '../errors.ts';
import type { Desired } from '../fleet/desired-set.ts';
import { keyOf } from '../fleet/objects.ts';
import { requireFlux } from '../flux/flux-api.ts';
import { digestOf } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Connector } from '../kube/connect.ts';
import { whoAmI } from '../kube/self-review.ts';
import { readCapabilities } from '../observe/capabilities.ts';
import { LedgerStore } from '../pass/state/ledger-store.ts';
import type { Renderer } from '../preview/renderer.ts';
import { orNone, Side } from '../preview/side.ts';
import { failed, failedOr, ok, skipped, type Check, type Finding } from './check.ts';
import { describeRights, isAdmin, missingRights } from './rights.ts';

type Visited = Finding & Pick<Check, 'user' | 'missingRights'>;

/** Whether the cluster can be reached, as whom, with which rights missing, and whether it is the cluster that is meant. */
export async function checkCluster(
  desired: Desired,
  connector: Connector,
  renderer: Renderer,
): Promise<Check> {
  const found = await connector
    .using(desired.set, (kube) => visit(kube, desired, renderer))
    .catch((error: unknown) =>
      hasCode(error, 'pull-mode')
        ? skipped('it is in pull mode, so its agent has its credentials, logins and keys')
        : failedOr('Check that kubectl works with the same kubeconfig and context.')(error),
    );
  return { type: 'cluster', subject: desired.set.cluster, ...found };
}

async function visit(kube: KubeClient, desired: Desired, renderer: Renderer): Promise<Visited> {
  const { set } = desired;
  const user = await whoAmI(kube);
  const [version = '', hasAllRights] = await Promise.all([kube.version(), isAdmin(kube)]);
  const reached = `Kubernetes ${version} at ${kube.transport.endpoint.server}${user ? `, as ${user.username}` : ''}`;
  const { keys, unrendered } = hasAllRights
    ? { keys: [], unrendered: [] }
    : await objectsOf(desired, kube, renderer);
  const missing = hasAllRights ? [] : await missingRights(kube, set, keys);
  const facts = { user, missingRights: missing };
  if (missing.length > 0) {
    const message = [`${reached}, who may not:`, ...describeRights(missing)].join('\n');
    return {
      ...failed(message, 'Bind that user to cluster-admin, or to a role with these rights.'),
      ...facts,
    };
  }

  await LedgerStore.open(kube, set);
  if (set.engine === 'flux') await requireFlux(kube);
  const caveat =
    unrendered.length > 0 ? `; those for the charts of ${unrendered.join(', ')} are not known` : '';
  return {
    ...ok(`${reached}, with ${hasAllRights ? 'every right' : `the rights that it needs${caveat}`}`),
    ...facts,
  };
}

/** As far as a plan can see them. A chart that cannot be had is a check of its own. */
async function objectsOf(
  desired: Desired,
  kube: KubeClient,
  renderer: Renderer,
): Promise<{ keys: string[]; unrendered: string[] }> {
  const [side, capabilities] = [new Side(desired, renderer.means), await readCapabilities(kube)];
  const target = { capabilities, digest: digestOf(capabilities ?? null) };
  const unrendered: string[] = [];
  const objects = await Promise.all([
    ...desired.set.configs.map((config) => side.objectsOf(config).catch(orNone)),
    ...desired.set.releases.map(async (release) =>
      renderer.render(await side.inputsOf(release), target).catch(() => {
        unrendered.push(release.id);
        return [];
      }),
    ),
  ]);
  return { keys: objects.flat().map(keyOf), unrendered: unrendered.sort() };
}
