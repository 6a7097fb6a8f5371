import { appliedBy, managersOf } from '../decide/managed-fields.ts';
import { mergePatch } from '../decide/merge-patch.ts';
import type { Comparison, Rejection, Writer } from '../decide/observations.ts';
import type { Write } from '../decide/operations.ts';
import { content } from '../decide/pins.ts';
import { strategySwitch } from '../decide/strategy.ts';
import { keyOf, kindOf, type KubeObject } from '../fleet/objects.ts';
import { isObject, objectsAt, sameJson, textAt, valueAt, type JsonObject } from '../json.ts';
import { ApiError, isOutage, unless } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { classify, describeRefusal, isContended } from '../kube/rejection.ts';
import { dryRuns } from '../kube/writer.ts';
import { contains, diffFields } from '../plan/field-diff.ts';
import { immutableFieldsOf } from '../plan/immutable-fields.ts';

/**
 * What writing an object would do, by a dry run. The API server fills in defaults and normalises values on
 * both sides, so only real differences are left. Checks and drift both come through here.
 *
 * `takesFields` says that the writer will first take over fields that it does not own yet. A dry run cannot do
 * that, so a patch from the previous manifest stands in for the removals that follow.
 */
export async function compare(
  kube: KubeClient,
  write: Write,
  live: KubeObject | undefined,
  takesFields = false,
): Promise<Comparison> {
  const { object, writer, previous } = write;
  if (!(await kube.serves(object))) return { type: 'unserved' };
  const leaving = live && strategySwitch(object, live);
  let result: KubeObject;
  try {
    const sent = leaving?.standIn ?? object;
    const writing = dryRuns(kube).write({ ...write, object: sent }, live);
    if (live && takesFields && writer.serverSide) {
      await unless([422], writing);
      result = await dryRuns(kube).patch(sent, mergePatch(previous, sent, live), writer);
    } else result = await writing;
  } catch (error) {
    if (!(error instanceof ApiError) || isOutage(error)) throw error;
    const rejection = classify(error, object);
    if (!live) return rejection;
    if (rejection.type === 'immutable') return confirmImmutable(kube, object, live, rejection.fields, writer);
    const mayClash = error.status === 422 && error.causes.length > 0;
    return (mayClash && (await clashWith(kube, object, live, writer))) || rejection;
  }
  if (!live) return { type: 'absent' };
  if (staysHeadless(object, live, writer))
    return confirmImmutable(kube, object, live, ['spec.clusterIP'], writer);

  let changes = diffFields(content(live), content(result));
  if (changes.length > 0 && result.metadata.resourceVersion !== live.metadata.resourceVersion) {
    // Someone wrote between our two requests. A change that is ours shows against the object after it too.
    const later = await kube.get(keyOf(object), object.apiVersion);
    const still = new Set(
      diffFields(later && content(later), content(result)).map((c) => JSON.stringify(c.path)),
    );
    changes = changes.filter((change) => still.has(JSON.stringify(change.path)));
  }
  if (leaving) changes.push(...diffFields(leaving.standIn.spec, object.spec, ['spec']));
  if (changes.length > 0) return { type: 'differs', changes };
  return {
    type: 'same',
    gainsFields: !sameJson(appliedBy(live, writer.manager), appliedBy(result, writer.manager)),
  };
}

async function clashWith(
  kube: KubeClient,
  object: KubeObject,
  live: KubeObject,
  { manager }: Writer,
): Promise<Comparison | undefined> {
  const result = await unless([400, 403, 422], dryRuns(kube).patch(object, object, { manager }));
  return result && { type: 'differs', changes: diffFields(content(live), content(result)), clashes: true };
}

/** The API server takes a `clusterIP: None` that is no longer stated for one that is to stay. */
function staysHeadless(object: KubeObject, live: KubeObject, { manager }: Writer): boolean {
  return (
    kindOf(live) === 'Service' &&
    textAt(live, 'spec', 'clusterIP') === 'None' &&
    !textAt(object, 'spec', 'clusterIP') &&
    textAt(object, 'spec', 'clusterIPs', '0') === undefined &&
    textAt(object, 'spec', 'type') !== 'ExternalName' &&
    managersOf(live, ['spec', 'clusterIP']).includes(manager)
  );
}

/** An immutable change leads to a delete, so first prove that the new object could be made. */
async function confirmImmutable(
  kube: KubeClient,
  object: KubeObject,
  live: KubeObject,
  fields: readonly string[],
  writer: Writer,
): Promise<Rejection> {
  const immutable = {
    type: 'immutable',
    fields: fields.flatMap((field) => narrow(field, object, live)),
  } as const;
  try {
    await dryRuns(kube).create(object, { manager: writer.manager, lenient: !writer.serverSide });
    return immutable;
  } catch (error) {
    if (!(error instanceof ApiError) || isOutage(error)) throw error;
    // Validation and admission come before the server notices that the name is taken.
    const isOwnPlace =
      error.status === 409 ||
      error.message.includes('exceeded quota') ||
      (error.causes.length > 0 &&
        error.causes.every((cause) => isContended(cause) && heldBy(live, cause.message)));
    if (isOwnPlace) return immutable;
    const isMissingNeighbour = error.status === 404 || /\bnot found$/.test(error.message);
    if (isMissingNeighbour && error.status !== 422) return immutable;
    return { type: 'invalid', detail: describeRefusal(error, object), contended: false };
  }
}

/** Whether the port or address that a message calls taken is the old Service's own. */
function heldBy(service: KubeObject, message: string): boolean {
  const spec: JsonObject = isObject(service.spec) ? service.spec : {};
  const held = [
    spec.clusterIP,
    spec.healthCheckNodePort,
    ...objectsAt(spec, 'ports').map((port) => port.nodePort),
  ];
  const named: string[] = message.match(/[\d.:a-f]*\d/g) ?? [];
  return held.some(
    (value) => (typeof value === 'string' || typeof value === 'number') && named.includes(String(value)),
  );
}

/** Some refusals name only `spec`. The field is then the well-known one that differs. */
function narrow(field: string, object: KubeObject, live: KubeObject): readonly string[] {
  if (field !== 'spec') return [field.replace(/^spec\.clusterIPs\[0]$/, 'spec.clusterIP')];
  const differing = immutableFieldsOf(live).filter((known) => {
    const path = known.split('.');
    return !contains(valueAt(live, ...path), valueAt(object, ...path));
  });
  return differing.length > 0 ? differing : [field];
}
