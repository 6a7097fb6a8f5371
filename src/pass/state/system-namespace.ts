import { SYSTEM_NAMESPACE } from '../../decide/marks.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import { isStatus, unless } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { KubeWriter } from '../../kube/writer.ts';

/** Creates one of Fermata's own records, or replaces the version of it that was read. */
export async function putRecord(kube: KubeClient, record: KubeObject, urgent = false): Promise<KubeObject> {
  const writer = new KubeWriter(kube);
  if (record.metadata.resourceVersion !== undefined) return writer.replace(record, { urgent });
  try {
    return await writer.create(record, { urgent });
  } catch (error) {
    if (!isStatus(error, 404)) throw error;
    await unless(
      [409],
      writer.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: SYSTEM_NAMESPACE } }),
    );
    return writer.create(record, { urgent });
  }
}
