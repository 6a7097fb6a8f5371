import { groupBy, remember, sortedSet } from '../collections.ts';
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
import { unless } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { joinDocuments, parseManifest } from '../plan/manifest.ts';

/** Reads Helm's own storage: one Secret for each revision of each release. */
export class HelmRecords {
  readonly #kube: KubeClient;
  readonly #keys = new Map<string, Promise<string[]>>();
  readonly #namespaces = new Map<string, Promise<string | undefined>>();
  /** By a release's id, the id under which another tool has stored it. */
  readonly #elsewhere = new Map<string, string>();
  /** The namespaces of a release that has several histories. */
  readonly #rivals = new Map<string, string[]>();

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  /** Every release of the cluster, in one request that leaves out the bulky records themselves. */
  async histories(name?: string): Promise<Map<string, History>> {
    const labelSelector = name === undefined ? 'owner=helm' : `owner=helm,name=${name}`;
    const secrets = await this.#kube.list('Secret', { labelSelector, metadataOnly: true });
    const releases = groupBy(
      secrets,
      ({ metadata }) => `${metadata.namespace ?? ''}/${metadata.labels?.name ?? ''}`,
    );
    return new Map([...releases].map(([id, records]) => [id, historyOf(records)]));
  }

  /**
   * Looks for records of the release in another namespace, where Flux keeps them by default. If there are any, it
   * gives the history, and from then on they are read as the release's own.
   */
  async findElsewhere(id: string, known?: ReadonlyMap<string, History>): Promise<History | undefined> {
    if (!isReleaseId(id)) return undefined;
    const { namespace, name } = splitReleaseId(id);
    const histories = known ?? (await this.histories(name));
    const newest = async (storedAs: string): Promise<string | undefined> => {
      const secret = secretOfRecord(storedAs, histories.get(storedAs)?.at(-1)?.number ?? 0);
      return textAt(await this.#kube.get(keyOf(secret)), 'data', 'release');
    };
    const own = histories.get(id)?.at(-1);
    const found: string[] = [];
    for (const [other, history] of histories) {
      const latest = history.at(-1);
      if (other === id || splitReleaseId(other).name !== name || !latest || latest.stamped) continue;
      if ((await remember(this.#namespaces, other, () => this.#namespaceIn(other, history))) !== namespace)
        continue;
      // Records in both places are a move that was cut short, or else two histories, of which an older one is past.
      if (!own || (await newest(id)) === (await newest(other))) found.push(other);
      else if (latest.modified > own.modified) found.push(id, other);
    }
    if (found.length > 1) this.#rivals.set(id, sortedSet(found.map((one) => splitReleaseId(one).namespace)));
    else if (found[0] !== undefined) this.#elsewhere.set(id, found[0]);
    return found.length === 1 ? this.history(id) : undefined;
  }

  /** The id under which `findElsewhere` found the release. */
  storedAs(id: string): string | undefined {
    return this.#elsewhere.get(id);
  }

  /** A record of some other release, which is damaged or not for Fermata to read, must not stop this one. */
  async #namespaceIn(id: string, history: History): Promise<string | undefined> {
    const secret = await unless(
      [403],
      this.#kube.get(keyOf(secretOfRecord(id, history.at(-1)?.number ?? 0))),
    );
    try {
      return secret && textAt(recordIn(secret), 'namespace');
    } catch {
      return undefined;
    }
  }

  async history(id: string): Promise<History> {
    const rivals = this.#rivals.get(id);
    if (rivals) {
      throw new FermataError(
        'config',
        `${id} has different records in the namespaces ${rivals.join(' and ')}`,
        {
          hint: 'Compare them with helm history, and delete the Secrets of the history that no longer runs.',
        },
      );
    }
    const [own, other] = [await this.#historyAt(id), this.#elsewhere.get(id)];
    if (other === undefined) return own;
    const unmoved = (await this.#historyAt(other)).filter(
      ({ number }) => number < (own[0]?.number ?? Infinity),
    );
    return [...unmoved, ...own];
  }

  async #historyAt(id: string): Promise<History> {
    if (!isReleaseId(id)) return [];
    const { namespace, name } = splitReleaseId(id);
    const labelSelector = `owner=helm,name=${name}`;
    return historyOf(await this.#kube.list('Secret', { namespace, labelSelector, metadataOnly: true }));
  }

  async read(id: string, revision: number): Promise<HelmRecord> {
    const at = (storedAs: string | undefined): Promise<KubeObject | undefined> | undefined =>
      storedAs === undefined ? undefined : this.#kube.get(keyOf(secretOfRecord(storedAs, revision)));
    const secret = (await at(id)) ?? (await at(this.#elsewhere.get(id)));
    if (!secret) throw new FermataError('helm', `revision ${revision} of ${id} is gone from Helm's history`);
    const record = await parseRecord(this.#kube, {
      ...recordIn(secret),
      namespace: splitReleaseId(id).namespace,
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

/** An id may come from any object's annotations. */
function isReleaseId(id: string): boolean {
  return /^[-\w.]+\/[-\w.]{1,63}$/.test(id);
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
