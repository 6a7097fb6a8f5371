import type { Policy } from '../fleet/desired-set.ts';
import { covers, type AliasesOf } from '../fleet/object-ref.ts';
import { groupOf, idOf, keyOf, keyOfId, kindOf, type KubeObject } from '../fleet/objects.ts';
import { isObject, objectsAt, setKey, textAt, valueAt, type Json } from '../json.ts';
import { managersOf } from './managed-fields.ts';

// A pin is a field that keeps its live value. It is sent with that value rather than left out, because an
// apply removes what its manager owned and no longer states.

export const HPA = 'HorizontalPodAutoscaler.autoscaling';
/** The JSON Pointer of a whole object. */
export const WHOLE = '';

export interface PinRules {
  readonly ignore: Policy['drift']['ignore'];
  /** The keys of the workloads that an autoscaler targets. */
  readonly autoscaled: ReadonlySet<string>;
  readonly aliasesOf: AliasesOf;
  readonly manager: string;
}

export function targetOfAutoscaler(hpa: KubeObject): string {
  const [apiVersion = 'apps/v1', kind = '', name = ''] = ['apiVersion', 'kind', 'name'].map((field) =>
    textAt(hpa, 'spec', 'scaleTargetRef', field),
  );
  return keyOfId({ group: groupOf(apiVersion), kind, namespace: idOf(hpa).namespace, name });
}

export function ignoredPaths(object: KubeObject, rules: Pick<PinRules, 'ignore' | 'aliasesOf'>): string[] {
  return rules.ignore.flatMap(({ target, paths }) =>
    covers([target], idOf(object), rules.aliasesOf) ? (paths ?? [WHOLE]) : [],
  );
}

/** The pins that a user asked for, by `drift.ignore` or by an autoscaler. */
export function pinsOf(object: KubeObject, live: KubeObject, rules: PinRules): string[] {
  const wouldSetReplicas =
    valueAt(object, 'spec', 'replicas') !== undefined ||
    managersOf(live, ['spec', 'replicas']).includes(rules.manager);
  const scaled = rules.autoscaled.has(keyOf(object)) && wouldSetReplicas ? ['/spec/replicas'] : [];
  return [...ignoredPaths(object, rules), ...scaled];
}

/** Fields that a manifest states only as a placeholder for a controller to fill. */
export function filledByControllers(object: KubeObject): string[] {
  if (kindOf(object) === 'ClusterRole.rbac.authorization.k8s.io')
    return object.aggregationRule ? ['/rules'] : [];
  const isInjected = Object.keys(object.metadata.annotations ?? {}).some((name) =>
    /\/inject-(ca|apiserver-ca)/.test(name),
  );
  const bundles = [
    '/spec/caBundle',
    '/spec/conversion/webhook/clientConfig/caBundle',
    ...objectsAt(object, 'webhooks').map((_, index) => `/webhooks/${index}/clientConfig/caBundle`),
  ];
  return bundles.filter((pointer) => {
    const bundle = valueAt(object, ...stepsOf(pointer));
    const isPlaceholder =
      typeof bundle !== 'string' || !Buffer.from(bundle, 'base64').includes('BEGIN CERTIFICATE');
    return bundle !== undefined && (isInjected || isPlaceholder);
  });
}

/** An object without what the server and its controllers keep. */
export function content(object: KubeObject): KubeObject {
  const { status, ...rest } = object;
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...metadata } = object.metadata;
  return { ...rest, metadata };
}

/** A copy of the object with the live value, or the live absence, at each pointer. */
export function withPins(object: KubeObject, live: KubeObject, pointers: readonly string[]): KubeObject {
  if (pointers.includes(WHOLE)) return content(live);
  return pointers.reduce((pinned, pointer) => copyAt(pinned, live, stepsOf(pointer)) as KubeObject, object);
}

function stepsOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function copyAt(
  target: Json | undefined,
  live: Json | undefined,
  [step, ...rest]: readonly string[],
): Json | undefined {
  if (step === undefined) return live;
  if (Array.isArray(target)) {
    // An injected sidecar can shift the live list, so a named item is followed by its name.
    const name = textAt(target, step, 'name');
    const twin =
      name === undefined ? valueAt(live, step) : objectsAt(live).find((item) => item.name === name);
    return target.map((item, index) =>
      String(index) === step && twin !== undefined ? (copyAt(item, twin, rest) ?? item) : item,
    );
  }
  if (!isObject(target) && (Array.isArray(live) || valueAt(live, step, ...rest) === undefined)) return target;
  const value = copyAt(valueAt(target, step), valueAt(live, step), rest);
  const copy = Object.fromEntries(
    Object.entries(isObject(target) ? target : {}).filter(([key]) => key !== step),
  );
  if (value !== undefined) setKey(copy, step, value);
  return copy;
}
