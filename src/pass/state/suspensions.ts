import { randomUUID } from 'node:crypto';

import * as z from 'zod';

import { coalesce } from '../../async.ts';
import { forget } from '../../decide/ledger.ts';
import { FLEET, SYSTEM_NAMESPACE } from '../../decide/marks.ts';
import type { Suspension } from '../../decide/outcome.ts';
import { sameJson, textAt, toJson } from '../../json.ts';
import { retryingConflicts } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { openRecord, type Format } from '../../versioned.ts';
import { putRecord } from './system-namespace.ts';

const recordSchema = z.object({
  version: z.literal(1),
  suspended: z.record(
    z.string(),
    z.object({ who: z.string(), since: z.string(), reason: z.string().optional() }),
  ),
  /** A new token for each `fermata resume`. A pass notes in the ledger which it has acted on. */
  resumed: z.record(z.string(), z.string()),
});
export type SuspensionRecord = z.output<typeof recordSchema>;

export const SUSPENSIONS_FORMAT: Format<SuspensionRecord> = {
  name: 'the record of suspensions',
  version: 1,
  schema: recordSchema,
  recovery: 'Delete its ConfigMap in fermata-system, and suspend again what should stay suspended.',
};

export function suspensionIn(record: SuspensionRecord, id: string): Suspension | undefined {
  const found = record.suspended[id];
  return found && { by: 'person', ...found };
}

/** What people have suspended and resumed. It lies beside the ledger, so writing it needs no lock. */
export class Suspensions {
  readonly #kube: KubeClient;
  readonly #fleet: string;

  constructor(kube: KubeClient, fleet: string) {
    this.#kube = kube;
    this.#fleet = fleet;
  }

  readonly read: () => Promise<SuspensionRecord> = coalesce(async () => (await this.#fetch()).record);

  suspend(id: string, who: string, reason: string | undefined): Promise<void> {
    const since = new Date(this.#kube.transport.now()).toISOString();
    return this.#change((record) => (record.suspended[id] = { who, since, reason }));
  }

  resume(id: string): Promise<void> {
    return this.#change((record) => {
      forget(record.suspended, id);
      record.resumed[id] = randomUUID();
    });
  }

  /** A later release of the same name must not inherit the suspension. */
  clear(id: string): Promise<void> {
    return this.#change((record) => {
      forget(record.suspended, id);
      forget(record.resumed, id);
    });
  }

  get #name(): string {
    return `suspensions-${this.#fleet}`;
  }

  async #fetch(): Promise<{ record: SuspensionRecord; resourceVersion?: string | undefined }> {
    const object = await this.#kube.get(`ConfigMap/${SYSTEM_NAMESPACE}/${this.#name}`);
    if (!object) return { record: { version: 1, suspended: {}, resumed: {} } };
    const record = openRecord(SUSPENSIONS_FORMAT, () => textAt(object, 'data', 'suspensions.json') ?? '');
    return { record, resourceVersion: object.metadata.resourceVersion };
  }

  async #change(edit: (record: SuspensionRecord) => unknown): Promise<void> {
    await retryingConflicts(async () => {
      const { record, resourceVersion } = await this.#fetch();
      const changed = structuredClone(record);
      edit(changed);
      if (sameJson(changed, record)) return;
      const metadata = {
        name: this.#name,
        namespace: SYSTEM_NAMESPACE,
        labels: { [FLEET]: this.#fleet },
        resourceVersion,
      };
      await putRecord(this.#kube, {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata,
        data: { 'suspensions.json': toJson(changed) },
      });
    });
  }
}
