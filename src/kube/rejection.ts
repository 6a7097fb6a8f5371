import type { Rejection } from '../decide/observations.ts';
import { nameOf, type KubeObject } from '../fleet/objects.ts';
import { isSecret } from '../plan/manifest.ts';
import { quoted } from '../redactor.ts';
import type { ApiError, Cause } from './api-error.ts';

const IMMUTABLE =
  /immutable|updates to statefulset spec for fields other than|may not change once set|cannot change roleRef|updates to \w+ are forbidden|pod updates may not (change|add or remove)|may not be changed|cannot be (changed|modified)|can not be less than/i;

const UNREADABLE =
  /failed to (create typed patch|convert new) object|cannot be handled as a|strict decoding error|error decoding/;
const PREAMBLE =
  /^failed to (create typed patch|convert new) object \([^)]*\)( to proper version)?: (unable to convert unstructured object to [^:]*: )?/;
/** A refusal may quote a whole pod template before it gives the reason. */
const LONG_VALUE = /^Invalid value: .{200,}["}]: (?=[^"]*$)/s;

/** A message quotes the value, which could hold any of those words. */
function isImmutable({ message }: Cause): boolean {
  return IMMUTABLE.test(message.replace(/"(?:[^"\\]|\\.)*"/g, '""'));
}

export function isContended({ message }: Cause): boolean {
  return /is already allocated$/.test(message);
}

/**
 * Why the API server refused a dry run. `immutable` means that at least one cause is so. The others may be
 * real, or only follow from merging with the old object; a dry run of the creation tells which.
 */
export function classify(error: ApiError, object: KubeObject): Rejection {
  const detail = describeRefusal(error, object);
  const immutable = error.status === 422 ? error.causes.filter(isImmutable) : [];
  if (immutable.length > 0)
    return { type: 'immutable', fields: [...new Set(immutable.map((cause) => cause.field))] };

  if (error.status === 404 && /^namespaces "[^"]*" not found$/.test(error.message))
    return { type: 'unchecked', detail, lacksNamespace: true };
  if (error.status !== 422 && !UNREADABLE.test(error.message)) return { type: 'unchecked', detail };
  return { type: 'invalid', detail, contended: error.causes.length > 0 && error.causes.every(isContended) };
}

/** What the API server said. About a Secret it may quote values in any form, so only field names are passed on. */
export function describeRefusal(error: ApiError, object: KubeObject): string {
  if (isSecret(object)) {
    const named = [...error.message.matchAll(/(?<=[:\s])\.((?:data|stringData)\.[-\w.]+): expected string/g)];
    const fields = [...error.causes.map((cause) => cause.field), ...named.map(([, field]) => field)].filter(
      Boolean,
    );
    const where = fields.length > 0 ? ` at ${[...new Set(fields)].join(', ')}` : '';
    const advice =
      named.length > 0 || error.message.includes('base64')
        ? '; values must be strings, and in base64 under data'
        : '';
    return `the API server refuses ${nameOf(object)}${where} (${error.reason || error.status})${advice}`;
  }
  if (error.causes.length === 0 || error.status !== 422) return quoted(error.message.replace(PREAMBLE, ''));
  return error.causes
    .map(({ field, message }) => [field, quoted(message.replace(LONG_VALUE, ''))].filter(Boolean).join(': '))
    .join('; ');
}
