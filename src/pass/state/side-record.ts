import { gunzipSync, gzipSync } from 'node:zlib';

import { FLEET, SYSTEM_NAMESPACE } from '../../decide/marks.ts';
import { hasCode } from '../../errors.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import { sameJson, textAt, toJson } from '../../json.ts';
import type { KubeClient } from '../../kube/client.ts';
import { openRecord, type Format } from '../../versioned.ts';
import { putRecord } from './system-namespace.ts';

/** A Secret beside a fleet's ledger, named `KIND-FLEET`, on which no pass depends. */
export class SideRecord<T> {
  readonly #kube: KubeClient;
  readonly #fleet: string;
  readonly #kind: string;
  readonly #format: Format<T>;

  constructor(kube: KubeClient, fleet: string, kind: 'history' | 'notifications', format: Format<T>) {
    this.#kube = kube;
    this.#fleet = fleet;
    this.#kind = kind;
    this.#format = format;
  }

  async read(): Promise<T | undefined> {
    return this.#decode(await this.#fetch());
  }

  async readUnlessDamaged(): Promise<T | undefined> {
    return this.#decodeUnlessDamaged(await this.#fetch());
  }

  /** A damaged record is replaced. One that a later release wrote is refused. */
  async update(change: (current: T | undefined) => T | undefined): Promise<void> {
    const stored = await this.#fetch();
    const current = this.#decodeUnlessDamaged(stored);
    const changed = change(current);
    if (changed === undefined || sameJson(changed, current)) return;
    await putRecord(this.#kube, {
      apiVersion: 'v1',
      kind: 'Secret',
      type: `fermata/${this.#kind}`,
      metadata: {
        name: `${this.#kind}-${this.#fleet}`,
        namespace: SYSTEM_NAMESPACE,
        labels: { [FLEET]: this.#fleet },
        resourceVersion: stored?.metadata.resourceVersion,
      },
      data: { [this.#kind]: gzipSync(toJson(changed)).toString('base64') },
    });
  }

  #fetch(): Promise<KubeObject | undefined> {
    return this.#kube.get(`Secret/${SYSTEM_NAMESPACE}/${this.#kind}-${this.#fleet}`);
  }

  #decode(secret: KubeObject | undefined): T | undefined {
    const packed = Buffer.from(textAt(secret, 'data', this.#kind) ?? '', 'base64');
    return secret && openRecord(this.#format, () => gunzipSync(packed).toString('utf8'));
  }

  #decodeUnlessDamaged(secret: KubeObject | undefined): T | undefined {
    try {
      return this.#decode(secret);
    } catch (error) {
      if (hasCode(error, 'damaged-record')) return undefined;
      throw error;
    }
  }
}
