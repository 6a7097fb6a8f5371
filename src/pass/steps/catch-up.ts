import type { HelmRecord } from '../../decide/helm-record.ts';
import type { History } from '../../decide/history.ts';
import { awaitRunningHooks } from '../../decide/hooks.ts';
import type { ReleaseEntry } from '../../decide/ledger.ts';
import { abandonedRevision, missedEvent } from '../../decide/next-step.ts';
import type { Suspension } from '../../decide/outcome.ts';
import { transition } from '../../decide/states.ts';
import { suspender } from '../../flux/state.ts';
import { currentHistory } from '../../observe/observer.ts';
import type { Pass } from '../context.ts';
import { learnLookups } from '../inputs/secrets-seen.ts';
import { suspensionIn } from '../state/suspensions.ts';

/** Brings a release to rest under Flux, and its entry up to date with Helm's records, which it returns. */
export async function catchUp(pass: Pass, id: string, entry: ReleaseEntry): Promise<History> {
  const { effects, observer } = pass;
  await effects.suspendFlux(id);
  const history = await currentHistory(observer, id);
  const event = missedEvent(entry, history);
  if (event) transition(entry, event);
  const abandoned = abandonedRevision(entry.state, history);
  if (!abandoned) return history;

  await finishHooks(pass, id, entry, abandoned.number);
  const description = ('attempt' in entry.state ? entry.state.attempt.failure : undefined) ?? 'Interrupted';
  const mark = { type: 'mark-record', revision: abandoned.number, status: 'failed', description } as const;
  await effects.perform({ id, timeout: entry.timeout }, [mark]);
  return currentHistory(observer, id);
}

/** Waits for any hook that a revision is running, before that revision is given up. */
export async function finishHooks(
  pass: Pass,
  id: string,
  entry: ReleaseEntry,
  revision: number,
): Promise<void> {
  await pass.effects.perform(
    { id, timeout: entry.timeout },
    awaitRunningHooks(await readRecord(pass, id, entry, revision)),
  );
}

/** Which of a record's values came from a secret is not known without decrypting, so all count as secret. */
export async function readRecord(
  { observer, inputs }: Pass,
  id: string,
  entry: ReleaseEntry,
  revision: number,
): Promise<HelmRecord> {
  const record = await observer.records.read(id, revision);
  if (!entry.hasNoSecrets) inputs.redactor.learn(record.json.config);
  await learnLookups(observer.kube, inputs.redactor, entry.lookups ?? []);
  return record;
}

/** A person's suspension as it stands now, which may be newer than the pass. */
export async function suspensionOf(
  { suspensions, ledger, observer }: Pass,
  id: string,
): Promise<Suspension | undefined> {
  const byFlux = ledger.releases[id]?.engine === 'flux' ? suspender(await observer.flux.read(id)) : undefined;
  return (
    suspensionIn(await suspensions.read(), id) ??
    (typeof byFlux === 'object' ? { by: 'person', ...byFlux } : undefined)
  );
}
