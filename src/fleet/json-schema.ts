import * as z from 'zod';

import { isObject, type Json, type JsonObject } from '../json.ts';
import { clusterDocument, fleetDocument, profileDocumentOf } from './documents.ts';
import { configSpec, releaseSpec } from './entries.ts';

const REFERENCE = { type: 'string', pattern: '\\$\\{cluster\\.' };

/** A JSON Schema for each kind of document, and one for a file that may hold any, by file name. */
export function jsonSchemas(): Record<string, JsonObject> {
  const templated = <T extends z.ZodType>(schema: T): T => schema.meta({ templated: true });
  const documents = {
    fleet: fleetDocument,
    cluster: clusterDocument,
    profile: profileDocumentOf(templated(configSpec), templated(releaseSpec)),
  };
  const schemas = Object.entries(documents).map(([name, document]): [string, JsonObject] => {
    const generated = z.toJSONSchema(document, { io: 'input', target: 'draft-7', unrepresentable: 'any' });
    return [`${name}.json`, { title: `Fermata ${name}`, ...asWritten(generated as JsonObject, false) }];
  });
  const any = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Any Fermata document',
    oneOf: schemas.map(([name]) => ({ $ref: name })),
  };
  return Object.fromEntries([...schemas, ['fermata.json', any]]);
}

/** The text of each schema's file, by name. */
export function schemaFiles(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(jsonSchemas()).map(([name, schema]) => [name, `${JSON.stringify(schema, null, 2)}\n`]),
  );
}

/**
 * Widens a schema to what may be written. An editor reads `version: 1.10` as a number where Fermata reads
 * text, and sees references where Fermata sees their values.
 */
function asWritten({ templated, ...schema }: JsonObject, inTemplate: boolean): JsonObject {
  const child = (value: Json | undefined): Json | undefined =>
    isObject(value) ? asWritten(value, inTemplate || templated === true) : value;
  const widened: JsonObject = {
    ...schema,
    items: child(schema.items),
    additionalProperties: child(schema.additionalProperties),
  };
  if (isObject(schema.properties)) {
    widened.properties = Object.fromEntries(
      Object.entries(schema.properties).map(([key, value]) => [key, child(value)]),
    );
  }
  if (Array.isArray(schema.anyOf)) widened.anyOf = schema.anyOf.map((option) => child(option) ?? null);
  if (schema.type === 'string' && !schema.enum && !schema.const)
    widened.type = ['string', 'number', 'boolean'];
  if (!inTemplate || schema.type === undefined) return widened;
  const { description, default: fallback, ...rest } = widened;
  return { description, default: fallback, anyOf: [rest, REFERENCE] };
}
