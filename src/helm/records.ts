import { groupBy, remember } from '../collections.ts';
import { objectsIn, recordIn, secretOfRecord, type HelmRecord } from '../decide/helm-record.ts';
import {
  liveRevisions,
  REVISION_LABEL,
  STARTED_LABEL,
  type History,
  type Revision,
} from '../decide/history.ts';
import { FLEET } from '../decide/marks.ts';
import { FermataError, hasCode } from '../errors.ts';
import { splitReleaseId } from '../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { objectsAt, sameJson, textAt, type JsonObject } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import { joinDocuments, parseManifest } from '../plan/manifest.ts';

/** Reads Helm's own storage: one Secret for each revision of each release. */
export class HelmRecords {
  readonly #kube: KubeClient;
  readonly #keys = new Map<string, Promise<string[]>>();

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  /** Every release of the cluster, in one request that leaves out the bulky records themselves. */
  async histories(): Promise<Map<string, History>> {
    const secrets = await this.#kube.list('Secret', { labelSelector: 'owner=helm', metadataOnly: true });
    const releases = groupBy(
      secrets,
      ({ metadata }) => `${metadata.namespace ?? ''}/${metadata.labels?.name ?? ''}`,
    );
    return new Map([...releases].map(([id, records]) => [id, historyOf(records)]));
  }

  async history(id: string): Promise<History> {
    const { namespace, name } = splitReleaseId(id);
    // The name may come from any object's annotation.
    if (!/^[-\w.]+\/[-\w.]{1,63}$/.test(id)) return [];
    const labelSelector = `owner=helm,name=${name}`;
    return historyOf(await this.#kube.list('Secret', { namespace, labelSelector, metadataOnly: true }));
  }

  async read(id: string, revision: number): Promise<HelmRecord> {
    const secret = await this.#kube.get(keyOf(secretOfRecord(id, revision)));
    if (!secret) throw new FermataError('helm', `revision ${revision} of ${id} is gone from Helm's history`);
    const record = await parseRecord(this.#kube, {
      ...recordIn(secret),
      namespace: secret.metadata.namespace,
    });
    return { ...record, resourceVersion: secret.metadata.resourceVersion };
  }

  /** The records whose objects may be live, oldest first. */
  live(id: string, history: History): Promise<HelmRecord[]> {
    return Promise.all(liveRevisions(history).map(({ number }) => this.read(id, number)));
  }

  /**
   * The keys of all that a release may have in the cluster. Someone else may be changing it, and a listed record
   * that is gone does not mean that its objects are, since an upgrade prunes records too.
   */
  async keysOf(id: string, history: History): Promise<string[]> {
    const keysIn = ({ number, resourceVersion }: Revision): Promise<string[]> => {
      const name = `${id} ${number} ${resourceVersion ?? ''}`;
      const keys = remember(this.#keys, name, async () => [...objectsIn(await this.read(id, number)).keys()]);
      keys.catch(() => this.#keys.delete(name));
      return keys;
    };
    try {
      return (await Promise.all(liveRevisions(history).map(keysIn))).flat();
    } catch (error) {
      if (!hasCode(error, 'helm')) throw error;
      const current = await this.history(id);
      if (sameJson(current, history)) throw error;
      return this.keysOf(id, current);
    }
  }
}

/** `nameSeed` is for a new render: see `parseManifest`. */
export async function parseRecord(
  kube: KubeClient,
  json: JsonObject,
  nameSeed?: string,
): Promise<HelmRecord> {
  const parse = (holder: JsonObject, at: number): ReturnType<typeof parseManifest> =>
    parseManifest(textAt(holder, 'manifest') ?? '', nameSeed && `${nameSeed} ${at}`);
  const documents = parse(json, -1);
  const hooks = objectsAt(json, 'hooks').map((stored, index) => ({
    stored,
    index,
    documents: parse(stored, index),
  }));
  const all = [...documents, ...hooks.flatMap((hook) => hook.documents)].flatMap(({ objects }) => objects);
  const placed = await kube.place(all, textAt(json, 'namespace'));
  const places = new Map(all.map((object, index) => [object, placed[index]]));
  const place = (object: KubeObject): KubeObject => places.get(object) ?? object;

  // A name that was generated has to be in the stored text too.
  const withNames = (holder: JsonObject, parsed: typeof documents): JsonObject =>
    parsed.every(({ text }) => textAt(holder, 'manifest')?.includes(text))
      ? holder
      : { ...holder, manifest: joinDocuments(parsed) };
  for (const hook of nameSeed ? hooks : []) hook.stored = withNames(hook.stored, hook.documents);
  const named = { ...json, hooks: json.hooks && hooks.map(({ stored }) => stored) };
  return {
    json: nameSeed ? withNames(named, documents) : json,
    documents: documents.map(({ text, objects }) => ({ text, objects: objects.map(place) })),
    hooks: hooks.flatMap(({ stored, index, documents: own }) =>
      own.flatMap(({ objects }) => objects.map((object) => ({ stored, index, object: place(object) }))),
    ),
  };
}

function historyOf(records: readonly KubeObject[]): History {
  const revisions = records.map(({ metadata }): Revision => {
    const {
      name,
      owner,
      status = 'unknown',
      version,
      createdAt,
      modifiedAt,
      ...labels
    } = metadata.labels ?? {};
    const seconds = modifiedAt ?? createdAt;
    return {
      number: Number(version),
      status,
      labels,
      resourceVersion: metadata.resourceVersion,
      modified: seconds ? Number(seconds) * 1000 : Date.parse(textAt(metadata, 'creationTimestamp') ?? ''),
      fleet: labels[FLEET],
      stamped: labels[REVISION_LABEL] === version,
      started: Number(labels[STARTED_LABEL]) || undefined,
    };
  });
  return revisions.filter((revision) => revision.number > 0).sort((a, b) => a.number - b.number);
}
