import * as z from 'zod';

import { setKey, type Json, type JsonObject } from '../json.ts';
import { InvalidRepository, type Place, type Problem } from './problem.ts';
import { isTemplated } from './substitution.ts';
import { suggest } from './suggest.ts';
import { childOf, isNull, lineOf, valueOf, type YamlNode } from './yaml/nodes.ts';

/** A part of a document, with what is needed to point at it. */
export interface Source {
  readonly file: string;
  readonly node: YamlNode;
  /** From the top of the document. */
  readonly path: readonly PropertyKey[];
}

export function placeOf(source: Source, ...path: readonly PropertyKey[]): Place {
  const steps = [...source.path, ...path].map((step) =>
    typeof step === 'number' ? `[${step}]` : `.${String(step)}`,
  );
  return { file: source.file, line: lineOf(source.node, path), field: steps.join('').slice(1) || undefined };
}

/** Reads a node by a schema. A string field takes the scalar's source text, so `1.10` stays "1.10". */
export function decode<T extends z.ZodType>(schema: T, source: Source): z.output<T> {
  const result = schema.safeParse(shape(source.node, schema), { error: defaultMessage });
  if (result.success) return result.data;
  throw new InvalidRepository(
    flatten(result.error.issues).flatMap((issue) => explain(issue, schema, source)),
  );
}

/** The problems that no cluster's variables could mend. */
export function problemsBeforeSubstitution(schema: z.ZodType, source: Source): Problem[] {
  const issues = schema.safeParse(shape(source.node, schema), { error: defaultMessage }).error?.issues ?? [];
  const isCertain = (issue: z.core.$ZodIssue): boolean => {
    const node = childOf(source.node, ...issue.path);
    return node?.kind !== 'scalar' || !isTemplated(node);
  };
  return flatten(issues)
    .filter(isCertain)
    .flatMap((issue) => explain(issue, schema, source));
}

/** The schema without its wrappers; of a union, the option that fits the node. */
function bare(schema: z.core.$ZodType, node: YamlNode | undefined): z.core.$ZodType | undefined {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return bare(schema.unwrap(), node);
  }
  if (!(schema instanceof z.ZodUnion)) return schema;
  return schema.options.find((option) => option instanceof z.ZodObject === (node?.kind === 'map'));
}

function childSchema(schema: z.core.$ZodType | undefined, key: PropertyKey): z.core.$ZodType | undefined {
  if (schema instanceof z.ZodArray) return schema.element;
  if (schema instanceof z.ZodRecord) return schema.valueType;
  const fields: z.core.$ZodShape = schema instanceof z.ZodObject ? schema.shape : {};
  return Object.hasOwn(fields, key) ? fields[String(key)] : undefined;
}

function shape(node: YamlNode, wrapped: z.core.$ZodType | undefined): Json {
  const schema = wrapped && bare(wrapped, node);
  if (node.kind === 'scalar') {
    const isText =
      schema instanceof z.ZodString || schema instanceof z.ZodEnum || schema instanceof z.ZodLiteral;
    return isText ? node.text : node.value;
  }
  if (node.kind === 'list') return node.items.map((item) => shape(item, childSchema(schema, 0)));
  if (!(schema instanceof z.ZodObject || schema instanceof z.ZodRecord)) return valueOf(node);
  const object: JsonObject = {};
  for (const { text, value } of node.entries) {
    const child = childSchema(schema, text);
    // A field left blank counts as left out, except a patch's value, where null means null.
    const isBlank = isNull(value) && schema instanceof z.ZodObject && child !== undefined && text !== 'value';
    if (!isBlank) setKey(object, text, shape(value, child));
  }
  return object;
}

const EXPECTED: Readonly<Record<string, string>> = {
  string: 'must be text. Give it one value, not a list or a map.',
  boolean: 'must be true or false. Write one of them, without quotes.',
  number: 'must be a whole number. Write it without quotes.',
  int: 'must be a whole number. Remove the fraction.',
  array: 'must be a list. Write it as [a, b], or start each item with a dash.',
  object: 'must be a map. Write it as key: value, and check its indentation.',
  record: 'must be a map. Write it as key: value, and check its indentation.',
};

/** What is wrong and, after a full stop, the fix. */
export function defaultMessage(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined) {
    const isSelector = issue.path?.at(-1) === 'clusterSelector';
    return `is missing. ${isSelector ? 'Add it; {} selects every cluster.' : 'Add it.'}`;
  }
  if (issue.code === 'invalid_type') return EXPECTED[issue.expected] ?? 'has the wrong type. Correct it.';
  if (issue.code === 'invalid_value') {
    const known = issue.values.map(String);
    const written = typeof issue.input === 'string' ? issue.input : '';
    return `must be ${known.join(' or ')}. ${suggest(written, known) ?? 'Correct it.'}`;
  }
  if (issue.code === 'too_small' && issue.origin === 'array')
    return 'is empty. Give it an item, or remove it.';
  if (issue.code === 'too_small') return `is too small. Use ${issue.minimum} or more.`;
  return 'is not valid. Correct it.';
}

/** Replaces the issue of a union or a record key with those of the branch that the user meant. */
function flatten(issues: readonly z.core.$ZodIssue[]): z.core.$ZodIssue[] {
  return issues.flatMap((issue) => {
    let inner = issue.code === 'invalid_key' ? issue.issues : undefined;
    if (issue.code === 'invalid_union') {
      const isWrongShape = ([first]: z.core.$ZodIssue[]): boolean =>
        first?.code === 'invalid_type' && first.path.length === 0;
      inner = issue.errors.find((branch) => !isWrongShape(branch)) ?? issue.errors[0];
    }
    return inner
      ? flatten(inner.map((child) => ({ ...child, path: [...issue.path, ...child.path] })))
      : [issue];
  });
}

function explain(issue: z.core.$ZodIssue, root: z.ZodType, source: Source): Problem[] {
  if (issue.code !== 'unrecognized_keys') {
    const [message = '', ...fix] = issue.message.split('. ');
    return [{ ...placeOf(source, ...issue.path), message, fix: fix.join('. ') }];
  }
  const parent = issue.path.reduce(
    (schema, key, depth) => {
      const child = childSchema(schema, key);
      return child && bare(child, childOf(source.node, ...issue.path.slice(0, depth + 1)));
    },
    bare(root, source.node),
  );
  const known = parent instanceof z.ZodObject ? Object.keys(parent.shape) : [];
  return issue.keys.map((key) => ({
    ...placeOf(source, ...issue.path, key),
    message: 'is an unknown field',
    fix:
      suggest(key, known) ?? `Remove it, or check its indentation. The fields here are ${known.join(', ')}.`,
  }));
}
