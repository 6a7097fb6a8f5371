import { allFinished, poll, type PollOptions } from '../async.ts';
import { lazy } from '../collections.ts';
import { CRD } from '../fleet/kinds.ts';
import { idOf, isKubeObject, keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { objectsAt, textAt, valueAt } from '../json.ts';
import { unless } from './api-error.ts';
import type { KubeClient } from './client.ts';
import { explainPods } from './pod-trouble.ts';
import { readinessOf, type Readiness } from './readiness.ts';

/** How long a controller that may exist gets to give its first verdict. */
const GRACE = 3000;

export interface Unready {
  readonly object: string;
  readonly reason: string;
  /** What its pods say. */
  readonly pods?: string | undefined;
}

/** Waits for objects, as last read or written or else as manifests, and returns those that did not become ready. */
export async function waitReady(
  kube: KubeClient,
  objects: readonly KubeObject[],
  options: PollOptions,
  judge: (object: KubeObject) => Readiness = readinessOf,
): Promise<Unready[]> {
  const results = await allFinished(objects.map((object) => waitForOne(kube, object, options, judge)));
  return results.filter((result) => result !== undefined);
}

async function waitForOne(
  kube: KubeClient,
  first: KubeObject,
  options: PollOptions,
  judge: (object: KubeObject) => Readiness,
): Promise<Unready | undefined> {
  const graceEnds = Math.min(Date.now() + GRACE, options.until);
  const promise = lazy(() => verdictPromised(kube, first));
  let object: KubeObject | undefined;

  const look = async (): Promise<Exclude<Readiness, { state: 'silent' }>> => {
    const before = object ?? first;
    object = object || !first.metadata.uid ? await kube.get(keyOf(first), first.apiVersion) : first;
    if (!object) return verdictOnVanished(kube, before, judge);
    const readiness = judge(object);
    if (readiness.state !== 'silent') return readiness;
    const promised = await promise();
    const isDue = promised === 'yes' || (promised === 'maybe' && Date.now() < graceEnds);
    const isAwaited = isDue && (valueAt(object, 'status') === undefined || promised === 'yes');
    return isAwaited ? { state: 'waiting', reason: 'no controller has reported on it' } : { state: 'ready' };
  };

  const last = await poll(look, (readiness) => readiness.state !== 'waiting', options);
  if (last.state === 'ready') return undefined;
  const pods = object && (await explainPods(kube, object));
  return { object: nameOf(first), reason: last.reason, pods };
}

/** A Job's time to live may remove it between two looks, or two passes. */
async function verdictOnVanished(
  kube: KubeClient,
  before: KubeObject,
  judge: (object: KubeObject) => Readiness,
): Promise<Exclude<Readiness, { state: 'silent' }>> {
  if (valueAt(before, 'spec', 'ttlSecondsAfterFinished') === undefined)
    return { state: 'failed', reason: 'it was deleted' };
  const seen = await lastSeen(kube, before);
  const last = typeof seen === 'string' ? before : seen;
  const verdict = judge({ ...last, metadata: { ...last.metadata, deletionTimestamp: undefined } });
  if (verdict.state === 'ready' || verdict.state === 'failed') return verdict;
  return { state: 'failed', reason: 'it was removed before it was seen to complete' };
}

/** How an object that is gone last looked, if it has existed since the version in hand. */
export async function lastSeen(
  kube: KubeClient,
  object: KubeObject,
): Promise<KubeObject | 'never' | 'forgotten'> {
  const events = await unless([410], kube.eventsSince(object));
  const last = events?.at(-1)?.object;
  if (isKubeObject(last)) return last;
  return events?.length === 0 ? 'never' : 'forgotten';
}

/** A CRD that prints a Ready column promises a verdict. One that only has a status may never get one. */
async function verdictPromised(kube: KubeClient, object: KubeObject): Promise<'yes' | 'maybe' | 'no'> {
  const resource = await kube.discovery.find(idOf(object), object.apiVersion);
  const crd = resource && (await kube.get(`${CRD}//${resource.plural}.${resource.group}`));
  const version = objectsAt(crd, 'spec', 'versions').find(
    ({ name }) => name === object.apiVersion.split('/')[1],
  );
  const columns = objectsAt(version, 'additionalPrinterColumns').map(
    (column) => textAt(column, 'jsonPath') ?? '',
  );
  if (columns.some((path) => /conditions\[.*type\s*==\s*["']Ready["']/.test(path))) return 'yes';
  return valueAt(version, 'subresources', 'status') ? 'maybe' : 'no';
}

export function describeUnready(unready: readonly Unready[]): string {
  const shown = unready
    .slice(0, 3)
    .map(({ object, reason, pods }) => `${object} is not ready: ${reason}${pods ? `; ${pods}` : ''}`);
  return [...shown, ...(unready.length > 3 ? [`and ${unready.length - 3} more`] : [])].join('; ');
}
