import { gunzipSync, gzipSync } from 'node:zlib';

import { coalesce } from '../../async.ts';
import { emptyLedger, type Ledger } from '../../decide/ledger.ts';
import { FLEET, SYSTEM_NAMESPACE } from '../../decide/marks.ts';
import { FermataError, hasCode } from '../../errors.ts';
import type { DesiredSet } from '../../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../../fleet/objects.ts';
import { sha256, textAt, toJson } from '../../json.ts';
import { isStatus } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { openRecord } from '../../versioned.ts';
import { LEDGER_FORMAT } from './ledger-format.ts';
import { putRecord } from './system-namespace.ts';

const TYPE = 'fermata/ledger';
const PREFIX = 'ledger-';

export type ClusterIdentity = Pick<DesiredSet, 'fleet' | 'cluster' | 'previousName'>;

export function decodeLedger(secret: KubeObject): Ledger {
  const packed = Buffer.from(textAt(secret, 'data', 'ledger') ?? '', 'base64');
  return openRecord({ ...LEDGER_FORMAT, name: `the ledger ${secret.metadata.name}` }, () =>
    gunzipSync(packed).toString('utf8'),
  );
}

/** One fleet's ledger in one cluster. A pass changes `ledger` in place, and saves before it acts. */
export class LedgerStore {
  readonly ledger: Ledger;
  /** The other fleets that share the cluster, by name. One whose ledger cannot be read has `undefined`. */
  readonly others: ReadonlyMap<string, Ledger | undefined>;
  readonly exists: boolean;
  readonly #kube: KubeClient;
  #resourceVersion: string | undefined;
  /** Not the text itself: that of each save would pile up in memory until V8's next full collection. */
  #storedDigest: string;

  private constructor(kube: KubeClient, identity: ClusterIdentity, secrets: readonly KubeObject[]) {
    const own = secrets.find((secret) => secret.metadata.name === PREFIX + identity.fleet);
    this.#kube = kube;
    this.#resourceVersion = own?.metadata.resourceVersion;
    this.exists = own !== undefined;
    this.ledger = own ? decodeLedger(own) : emptyLedger(identity.fleet, identity.cluster);
    this.#storedDigest = own ? sha256(toJson(this.ledger)) : '';
    this.others = new Map(
      secrets
        .filter((secret) => secret !== own)
        .map((secret) => [secret.metadata.name.slice(PREFIX.length), readable(secret)]),
    );
  }

  /** Refuses a ledger that is damaged, too new, or another cluster's. */
  static async open(kube: KubeClient, identity: ClusterIdentity): Promise<LedgerStore> {
    const secrets = await kube.list('Secret', { namespace: SYSTEM_NAMESPACE, fieldSelector: `type=${TYPE}` });
    const store = new LedgerStore(kube, identity, secrets);
    const found = store.ledger.cluster;
    if (found !== identity.cluster && found !== identity.previousName) {
      const message = `the connection of ${identity.cluster} leads to ${kube.transport.endpoint.server}, whose ledger is that of ${found}`;
      throw new FermataError('wrong-cluster', message, {
        hint: `Correct the connection or the kubeconfig. If you renamed the cluster, set spec.previousName: ${found}.`,
      });
    }
    return store;
  }

  /** Resolves once all changes made before the call are stored. Steps that save at once share one write. */
  readonly save: () => Promise<void> = coalesce(async () => {
    const text = toJson(this.ledger);
    if (sha256(text) !== this.#storedDigest) await this.#write(text);
  });

  /** Writes even if nothing changed, so that a save by an earlier holder of the lock can no longer succeed. */
  async fence(holder: string): Promise<void> {
    if (this.exists) await this.#write(toJson(this.ledger), { 'fermata/fenced-by': holder });
  }

  async #write(text: string, annotations: Record<string, string> = {}): Promise<void> {
    const { fleet } = this.ledger;
    const metadata = {
      name: PREFIX + fleet,
      namespace: SYSTEM_NAMESPACE,
      labels: { [FLEET]: fleet },
      annotations,
    };
    const encoded = gzipSync(text).toString('base64');
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      type: TYPE,
      metadata: { ...metadata, resourceVersion: this.#resourceVersion },
      data: { ledger: encoded },
    };
    let written: KubeObject | undefined;
    try {
      written = await putRecord(this.#kube, secret);
    } catch (error) {
      if (!isStatus(error, 409)) throw error;
      // A retry conflicts with its own first attempt, if only the answer to that was lost.
      written = await this.#kube.get(keyOf(secret));
      if (!written || textAt(written, 'data', 'ledger') !== encoded) {
        throw new FermataError('lock-lost', 'something else wrote the ledger during this pass', {
          hint: 'Run the pass again.',
        });
      }
    }
    this.#resourceVersion = written.metadata.resourceVersion;
    this.#storedDigest = sha256(text);
  }
}

function readable(secret: KubeObject): Ledger | undefined {
  try {
    return decodeLedger(secret);
  } catch (error) {
    if (hasCode(error, 'damaged-record', 'newer-record')) return undefined;
    throw error;
  }
}
