import type { KubeObject } from '../../fleet/objects.ts';
import { Problems, refuse, type Place } from '../../fleet/problem.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { sameJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import { mapTexts, reference, resolved } from '../references.ts';

/** The variables of one Kustomization. */
export interface Variables {
  /** `null` for one whose value is encrypted. */
  readonly values: ReadonlyMap<string, string | null>;
  /** A ConfigMap or Secret that it takes more from, and that git does not have. */
  readonly unseen: string | undefined;
}

const SWITCH = 'kustomize.toolkit.fluxcd.io/substitute';
/** The strings that Kustomize prints in quotes or as a block. Flux substitutes in that text, so only these stay strings. */
const QUOTED = /^[\s'"!&*|>%@`#,[\]{}]|^[-?:]\s|: |\s#|\n|[:\s]$/;
const EXPRESSION = /\$\$|\$\{(#?)(\w+)((?:[^${}]|\$\{[^{}]*\}|\{[^{}]*\}|\$)*)\}/g;

/**
 * Flux's `postBuild`. A variable that git does not tell becomes a reference. So does one of `kept`, the cluster's own
 * variables, wherever Fermata would then give the same value.
 */
export function substituted(
  object: KubeObject,
  variables: Variables,
  place: Place,
  kept: JsonObject = {},
): KubeObject {
  const isOff = ['labels', 'annotations'].some(
    (field) => valueAt(object, 'metadata', field, SWITCH) === 'disabled',
  );
  if (isOff || (variables.values.size === 0 && variables.unseen === undefined)) return object;
  return mapTexts(object, (text) => {
    if (!text.includes('$')) return text;
    const expanded = expand(text, variables, {}, place);
    const value = expanded === text || QUOTED.test(text) ? expanded : readAsYaml(expanded);
    const symbolic = expand(text, variables, kept, place);
    return symbolic !== expanded && sameJson(resolved(symbolic, kept), value) ? symbolic : value;
  }) as KubeObject;
}

export function readAsYaml(text: string): Json {
  const [node] = new Problems().attempt(() => parseYaml(`value: ${text}`, '')) ?? [];
  return node?.kind === 'map' ? (valueOf(node).value ?? null) : text;
}

function expand(text: string, variables: Variables, kept: JsonObject, place: Place): string {
  return text.replace(EXPRESSION, (whole, length: string, name: string, operation: string) => {
    if (whole === '$$') return '$';
    const known = variables.values.get(name);
    const [, fallback] = /^(?::[-=]|=)(.*)/s.exec(operation) ?? [];
    const isPlain = length === '' && (operation === '' || fallback !== undefined);
    const isUnknown = known === null || (known === undefined && variables.unseen !== undefined);
    if (isPlain && (isUnknown || (known && Object.hasOwn(kept, name)))) return reference(`vars.${name}`);
    if (isPlain) return known || expand(fallback ?? '', variables, kept, place);
    const result = isUnknown
      ? undefined
      : length
        ? String((known ?? '').length)
        : operate(known ?? '', operation);
    return (
      result ??
      refuse(place, `uses ${whole}, which cannot be worked out`, 'Write its value there, and import again.')
    );
  });
}

/** Bash's operations on a variable, as far as they take no wildcard. */
function operate(value: string, operation: string): string | undefined {
  const [, offset, count] = /^:(\d+)(?::(\d+))?$/.exec(operation) ?? [];
  if (offset !== undefined)
    return value.slice(Number(offset), count === undefined ? undefined : Number(offset) + Number(count));
  const [, all, from, to = ''] = /^\/(\/?)([^/\\#%$][^/\\$]*)\/([^/\\$]*)$/.exec(operation) ?? [];
  if (from !== undefined) return all ? value.replaceAll(from, () => to) : value.replace(from, () => to);
  const [, side, affix = ''] = /^([#%])\1?([^*?[\\$#%]+)$/.exec(operation) ?? [];
  if (side === '#') return value.startsWith(affix) ? value.slice(affix.length) : value;
  if (side === '%') return value.endsWith(affix) ? value.slice(0, -affix.length) : value;
  const [first, rest] = [value.slice(0, 1), value.slice(1)];
  return new Map([
    ['^^', value.toUpperCase()],
    [',,', value.toLowerCase()],
    ['^', first.toUpperCase() + rest],
    [',', first.toLowerCase() + rest],
  ]).get(operation);
}
