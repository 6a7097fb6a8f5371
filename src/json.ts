import { createHash, timingSafeEqual } from 'node:crypto';

/** A JSON value. An integer that a double cannot hold is a bigint, because Kubernetes keeps all 64 bits. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Sets an own property, even one named `__proto__`. */
export function setKey(target: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The value at a path of own keys and list indexes, if there is one. */
export function valueAt(root: unknown, ...path: readonly string[]): Json | undefined {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value as Json | undefined;
}

export function textAt(root: unknown, ...path: readonly string[]): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'string' ? value : undefined;
}

export function numberAt(root: unknown, ...path: readonly string[]): number | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'number' ? value : undefined;
}

/** The maps in the list at a path. */
export function objectsAt(root: unknown, ...path: readonly string[]): JsonObject[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** Characters that JSON allows bare, but that a YAML reader refuses or takes for a line break. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** JSON with sorted keys, so equal values give equal text. It reads the same as YAML, which is how Helm reads it. */
export function toJson(value: unknown): string {
  return write(value).replace(UNSAFE_IN_YAML, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function write(value: unknown): string {
  if (typeof value === 'bigint') return value.toString();
  if (Array.isArray(value)) return `[${value.map(write).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${write(value[key])}`);
  return `{${members.join(',')}}`;
}

const MAY_HOLD_LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16,}\s*(?:[,\]}]|$)/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** `JSON.parse`, without rounding 64-bit integers. */
export function fromJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  if (!MAY_HOLD_LONG_INTEGER.test(text)) return rounded;
  // A text cannot contain its own hash, so no real string starts with this mark.
  const mark = sha256(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,20}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  ) as Json;
}

/** Nothing for a text that is not JSON. */
export function jsonIn(text: string): Json | undefined {
  try {
    return fromJson(text);
  } catch {
    return undefined;
  }
}

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

/** A digest that equal values share, whatever the order of their keys. */
export function digestOf(value: unknown): string {
  return sha256(toJson(value));
}

export function sameJson(left: unknown, right: unknown): boolean {
  return left === right || write(left) === write(right);
}

/** Whether a token has this digest. The time that it takes tells nothing about either. */
export function hasSha256(token: string | undefined, digest: string): boolean {
  const [given, wanted] = [Buffer.from(sha256(token ?? '')), Buffer.from(digest)];
  return token !== undefined && given.length === wanted.length && timingSafeEqual(given, wanted);
}
