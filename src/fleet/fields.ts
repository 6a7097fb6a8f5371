import * as z from 'zod';

import { isObject, type Json, type JsonObject } from '../json.ts';
import { isDownloadAddress, isGitAddress, parseSshAddress } from './addresses.ts';
import { parseDuration } from './duration.ts';
import { isWildcard, parseObjectRef } from './object-ref.ts';
import { LABEL_KEY, LABEL_VALUE } from './selector.ts';
import { parseRange } from './version-range.ts';

// The field types that documents share. A message reads "what is wrong. How to fix it."

const DNS_LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const DNS_NAME = `${DNS_LABEL}(?:\\.${DNS_LABEL})*`;
const whole = (pattern: string): RegExp => new RegExp(`^${pattern}$`);

function name(what: string, longest: number, pattern: string, allowed: string): z.ZodString {
  return z
    .string()
    .max(longest, `is longer than the ${longest} characters that ${what} may have. Shorten it.`)
    .regex(whole(pattern), `is not valid as ${what}. Use ${allowed}, with a letter or digit at each end.`);
}

const LOWER = 'lower-case letters, digits';
export const fleetName = name('a fleet name', 63, DNS_LABEL, `${LOWER} and "-"`);
export const namespaceName = name('a namespace', 63, DNS_LABEL, `${LOWER} and "-"`);
export const releaseName = name('a release name', 53, DNS_NAME, `${LOWER}, "-" and "."`);
export const objectName = name('an object name', 253, DNS_NAME, `${LOWER}, "-" and "."`);
export const plainName = name(
  'a name',
  63,
  '[A-Za-z0-9](?:[-\\w.]*[A-Za-z0-9])?',
  'letters, digits, "-", "_" and "."',
);
export const secretName = z
  .string()
  .regex(
    /^\w[-\w.+=@]*(\/\w[-\w.+=@]*)*$/,
    'is not the name of a secret. Use letters, digits and "-_.+=@/".',
  );

export const text = z.string().min(1, 'is empty. Give it a value, or remove it.');
export const releaseId = z
  .string()
  .regex(whole(`${DNS_LABEL}/${DNS_NAME}`), 'does not name a release. Write namespace/name.');
export const nearbyRelease = z
  .string()
  .regex(whole(`(?:${DNS_LABEL}/)?${DNS_NAME}`), 'does not name a release. Write namespace/name, or name.');

export const objectRef = z
  .string()
  .refine(parseObjectRef, 'is not an object reference. Write Kind, Kind/name or Kind/namespace/name.');
export const namedObjectRef = z
  .string()
  .refine(
    (reference) => parseObjectRef(reference)?.name,
    'does not name one object. Write Kind/name or Kind/namespace/name.',
  );

export const objectsToAdopt = z
  .string()
  .refine(
    (reference) => isWildcard(reference) || parseObjectRef(reference)?.name,
    "does not name one object. Write Kind/name or Kind/namespace/name, or for many Kind/* or '*'.",
  );

export const duration = z
  .string()
  .refine(parseDuration, 'is not a duration. Write it like 90s, 5m or 1h30m.');
export const longDuration = z
  .string()
  .refine(parseDuration, 'is not a duration of up to 12 days. Write it like 30m, or 48h for two days.');
export const amountOrShare = z
  .string()
  .regex(
    /^([1-9]\d*|([1-9]\d?|100)%)$/,
    'is not a number of clusters or a share of them. Write it like 5 or 25%.',
  );
export const commitHash = z
  .string()
  .regex(/^[0-9a-f]{7,64}$/, "is not a commit's hash. Write it with fermata promote.");
export const pointer = z
  .string()
  .regex(
    /^(\/([^~/]|~[01])*)+$/,
    'is not a JSON Pointer. Write it like /spec/replicas, with ~1 for a slash.',
  );

export const EXACT_VERSION = /^v?\d+(\.\d+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$/;
export const exactVersion = z
  .string()
  .regex(EXACT_VERSION, 'is not an exact version. Write one such as 4.11.0.');
export const versionOrRange = z
  .string()
  .refine(
    (version) => EXACT_VERSION.test(version) || parseRange(version),
    'is not a version or a range. Write one such as 4.11.0, ^4.11.0 or ">=4.11 <5".',
  );
export const digest = z
  .string()
  .regex(/^sha256:[0-9a-f]{64}$/, 'is not a digest. Write sha256: and 64 hexadecimal digits.');

export const chartName = z
  .string()
  .regex(/^\w[-\w.]*(\/\w[-\w.]*)*$/, 'is not a chart name. Use letters, digits, "-", "_" and ".".');

const isRegistryUrl = (url: string): boolean =>
  /^(https?|oci):\/\/[^\s/?#@]+(\/[^\s?#]*)?$/.test(url) && URL.canParse(url);
export const registryUrl = z
  .string()
  .refine(
    isRegistryUrl,
    'is not the address of a chart repository. Write https://HOST/PATH or oci://HOST/PATH, with any login under registries.',
  );

export const anyAddress = z
  .string()
  .refine(
    (url) => isRegistryUrl(url) || parseSshAddress(url),
    'is not an address. Write https://HOST/PATH, oci://HOST/PATH or ssh://HOST/PATH, with no login in it.',
  );
export const gitAddress = z
  .string()
  .refine(
    isGitAddress,
    'is not the address of a git repository. Write https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH, with any login under registries.',
  )
  .refine((address) => !/[^:]\/\//.test(address), 'names a folder too. Give what follows // as path.');
export const gitRef = z
  .string()
  .regex(/^[^\s~^:?*[\\]+$/, 'is not a git ref. Name a branch, a tag or a whole commit hash.');
export const downloadAddress = z
  .string()
  .refine(
    isDownloadAddress,
    'is not the address of a file. Write https://HOST/PATH, with any login under registries.',
  );

const labelKey = z
  .string()
  .regex(LABEL_KEY, 'is not a valid label key. Use letters, digits and "-_.", with an optional prefix/.');
const labelValue = z
  .string()
  .regex(LABEL_VALUE, 'is not a valid label value. Use at most 63 letters, digits and "-_.".');
export const labels = z.record(labelKey, labelValue);

export const selector = z.strictObject({
  matchLabels: labels.optional(),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: labelKey,
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
          values: z.array(labelValue).optional(),
        })
        .refine(
          ({ operator, values = [] }) => values.length > 0 === operator.endsWith('In'),
          'has values that do not fit its operator. Give In and NotIn some, and Exists and DoesNotExist none.',
        ),
    )
    .optional(),
});

/** Passed through as Helm would read it, with every key intact. */
export const anyValue = z.custom<Json>((value) => value !== undefined, 'is missing. Add it.');
export const valueMap = z
  .custom<JsonObject>(isObject, 'must be a map. Write it as key: value.')
  .meta({ type: 'object' });

export const list = <T extends z.ZodType>(item: T, description: string): z.ZodDefault<z.ZodArray<T>> =>
  z.array(item).default([]).describe(description);
export const flag = (fallback: boolean, description: string): z.ZodDefault<z.ZodBoolean> =>
  z.boolean().default(fallback).describe(description);
/** The names of the fields that are given, sorted and joined with commas. */
export const present = (fields: object): string =>
  Object.entries(fields)
    .flatMap(([name, value]) => (value === undefined ? [] : [name]))
    .sort()
    .join();
