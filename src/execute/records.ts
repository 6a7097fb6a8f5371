import { recordIn, secretOfRecord, withInfo, withRecord } from '../decide/helm-record.ts';
import { HELM_MANAGER } from '../decide/marks.ts';
import type { OperationOf } from '../decide/operations.ts';
import { FermataError } from '../errors.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { HelmRecords, parseRecord } from '../helm/records.ts';
import { sameJson, type JsonObject } from '../json.ts';
import { retryingConflicts, unless } from '../kube/api-error.ts';
import { editDocuments, joinDocuments } from '../plan/manifest.ts';
import type { Run } from './run.ts';

const AS_HELM = { manager: HELM_MANAGER };

export async function createRecord({ kube, writer, written }: Run, secret: KubeObject): Promise<void> {
  const stored = await retryingConflicts(async () => {
    // A retry conflicts with its own first attempt, if only the answer to that was lost. So may a quota.
    const found = (await unless([409], writer.create(secret, AS_HELM))) ?? (await kube.get(keyOf(secret)));
    return found ?? writer.create(secret, AS_HELM);
  });
  if (!sameJson(stored.data, secret.data))
    throw new FermataError('helm', 'someone else made a revision just now', { hint: 'Run the pass again.' });
  written.set(keyOf(secret), stored);
}

/** A record that is gone, or for which `change` gives nothing, is left as it is. */
export async function editRecord(
  { id, kube, writer, written }: Run,
  revision: number,
  change: (json: JsonObject) => JsonObject | Promise<JsonObject | undefined>,
  labels?: Record<string, string>,
): Promise<KubeObject | undefined> {
  const key = keyOf(secretOfRecord(id, revision));
  return retryingConflicts(async () => {
    const secret = written.get(key) ?? (await kube.get(key));
    written.delete(key);
    const json = secret && (await change(recordIn(secret)));
    if (json) written.set(key, await writer.replace(withRecord(secret, json, labels), AS_HELM));
    return written.get(key);
  });
}

export async function markRecord(
  run: Run,
  { revision, status, description }: OperationOf<'mark-record'>,
): Promise<void> {
  const deleted = status === 'uninstalling' ? new Date(run.now()).toISOString() : undefined;
  const info = { status, ...(description !== undefined && { description }), ...(deleted && { deleted }) };
  await editRecord(run, revision, (json) => withInfo(json, info), {
    modifiedAt: String(Math.floor(run.now() / 1000)),
  });
}

export async function deleteRecords({ id, writer }: Run, revisions: readonly number[]): Promise<void> {
  for (const revision of revisions) await writer.delete(secretOfRecord(id, revision));
}

/** The newest is copied first and deleted last. By that one, a later pass knows a move that was cut short. */
export async function moveRecords(run: Run, from: string): Promise<void> {
  const records = new HelmRecords(run.kube);
  const revisions = (await records.history(from)).map(({ number }) => number);
  const [oldestCopy] = await records.history(run.id);
  for (const revision of revisions.filter((one) => one < (oldestCopy?.number ?? Infinity)).reverse()) {
    const original = await run.kube.get(keyOf(secretOfRecord(from, revision)));
    if (!original) continue;
    const { labels, annotations } = original.metadata;
    const copy = secretOfRecord(run.id, revision);
    await createRecord(run, {
      ...copy,
      data: original.data,
      metadata: { ...copy.metadata, labels, annotations },
    });
  }
  await deleteRecords({ ...run, id: from }, revisions);
}

export async function acceptRecord(
  { id, writer }: Run,
  { revision, labels }: OperationOf<'accept-record'>,
): Promise<void> {
  await writer.patch(secretOfRecord(id, revision), { metadata: { labels } }, AS_HELM);
}

export async function unlist(run: Run, { release, keys }: OperationOf<'unlist'>): Promise<void> {
  const without = async (json: JsonObject): Promise<JsonObject | undefined> => {
    const { documents } = await parseRecord(run.kube, json);
    const left = editDocuments(documents, (object) => (keys.includes(keyOf(object)) ? undefined : object));
    const isSame =
      left.length === documents.length && left.every((document, at) => document === documents[at]);
    return isSame ? undefined : { ...json, manifest: joinDocuments(left) };
  };
  for (const { number } of await new HelmRecords(run.kube).history(release))
    await editRecord({ ...run, id: release }, number, without);
}
