import type { HelmRecord } from '../../decide/helm-record.ts';
import type { Entry } from '../../decide/ledger.ts';
import { FLUX_MANAGER, HELM_MANAGER, MANAGER } from '../../decide/marks.ts';
import type { Subject, Writer } from '../../decide/observations.ts';
import {
  isRelease,
  mayBeEncrypted,
  type DesiredItem,
  type DesiredRelease,
  type DesiredSet,
} from '../../fleet/desired-set.ts';
import type { Observer } from '../../observe/observer.ts';

/** A release, as far as finishing or undoing a revision has to know it. */
export type KnownRelease = Pick<Subject, 'id' | 'policy'> & {
  readonly policy: Pick<DesiredRelease['policy'], 'onFailure'>;
};

export async function subjectOf(
  { set, kube }: Observer,
  { id, policy }: Pick<Subject, 'id' | 'policy'>,
  writer: Writer,
): Promise<Subject> {
  const { aliasesOf } = await kube.discovery.catalog();
  const ownNamespaces = new Set(
    [...set.releases, ...set.configs].flatMap(({ namespace }) => namespace ?? []),
  );
  return { id, policy, writer, aliasesOf, ownNamespaces, fleet: set.fleet };
}

export function writerOf({ set }: Observer, item: DesiredItem): Writer {
  if (!isRelease(item)) return { manager: MANAGER, serverSide: true };
  return { manager: set.engine === 'flux' ? FLUX_MANAGER : HELM_MANAGER, serverSide: item.policy.serverSide };
}

/** Under either engine, Fermata itself applies a stored revision, the way in which that was applied. */
export function writerOfRecord({ json }: HelmRecord): Writer {
  return { manager: HELM_MANAGER, serverSide: json.apply_method === 'ssa' };
}

/** For what has left git, the ledger has to do. */
export function asRemembered(id: string, { allowDelete, wait, timeout }: Entry): KnownRelease {
  const drift = { mode: 'ignore', ignore: [] } satisfies Subject['policy']['drift'];
  return { id, policy: { adopt: [], recreate: [], allowDelete, wait, timeout, drift, onFailure: 'keep' } };
}

export function usesSecrets(item: DesiredItem, { configs }: DesiredSet): boolean {
  if (item.encrypted || !isRelease(item)) return mayBeEncrypted(item);
  const hasEncryptedConfig = configs.some(
    (config) => mayBeEncrypted(config) && item.config.includes(config.id),
  );
  return item.valuesFrom.some(({ kind }) => kind === 'Secret' || hasEncryptedConfig);
}
