import { kindOf, type KubeObject } from '../fleet/objects.ts';
import { isObject, numberAt, objectsAt, textAt, valueAt, type JsonObject } from '../json.ts';
import { quoted } from '../redactor.ts';
import { unless } from './api-error.ts';
import type { KubeClient } from './client.ts';
import { conditionOf, describeCondition, readinessOf } from './readiness.ts';

/** Why a workload's pods are not running, from the first that says. */
export async function explainPods(kube: KubeClient, workload: KubeObject): Promise<string | undefined> {
  const refused = conditionOf(workload, 'ReplicaFailure');
  if (refused?.status === 'True') return describeCondition(refused);

  const labels = valueAt(workload, 'spec', 'selector', 'matchLabels');
  if (kindOf(workload) === 'Pod') return troubleOf(workload);
  if (!isObject(labels) || !valueAt(workload, 'spec', 'template')) return undefined;
  const labelSelector = Object.keys(labels)
    .map((key) => `${key}=${textAt(labels, key) ?? ''}`)
    .join(',');
  const pods = await unless(
    [403],
    kube.list('Pod', { namespace: workload.metadata.namespace, labelSelector }),
  );
  const unready = (pods ?? []).filter(
    (pod) => !pod.metadata.deletionTimestamp && readinessOf(pod).state !== 'ready',
  );
  return unready.map(troubleOf).find(Boolean);
}

function troubleOf(pod: KubeObject): string | undefined {
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((list) =>
    objectsAt(pod, 'status', list),
  );
  const scheduled = conditionOf(pod, 'PodScheduled');
  const trouble =
    containers.map(containerTrouble).find(Boolean) ??
    (scheduled?.status === 'False' ? describeCondition(scheduled) : undefined);
  return trouble && `pod ${pod.metadata.name}: ${trouble}`;
}

function containerTrouble(container: JsonObject): string | undefined {
  const name = `container ${textAt(container, 'name') ?? ''}`;
  const exitCode = numberAt(container, 'state', 'terminated', 'exitCode');
  if (exitCode) return `${name} exited with code ${exitCode}`;
  const [reason, message] = ['reason', 'message'].map((key) => textAt(container, 'state', 'waiting', key));
  const waiting = [reason, message && quoted(message)].filter(Boolean);
  if (waiting.length > 0) return `${name} is in ${waiting.join(': ')}`;
  const isUnready = valueAt(container, 'state', 'running') && container.ready === false;
  return isUnready ? `${name} runs but is not ready` : undefined;
}
