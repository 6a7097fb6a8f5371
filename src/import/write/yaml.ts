import {
  Document,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  Pair,
  parseAllDocuments,
  Scalar,
  YAMLMap,
  YAMLSeq,
  type Node,
} from 'yaml';

import { remember } from '../../collections.ts';
import { Problems } from '../../fleet/problem.ts';
import { emitYaml } from '../../fleet/yaml/emit-yaml.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { resolvePlain } from '../../fleet/yaml/scalars.ts';
import { isObject, sameJson, type Json } from '../../json.ts';
import type { Style } from '../model.ts';

/** Writes YAML as its author had it: comments, order and quotes are kept wherever a value stays. */
export class YamlWriter {
  readonly #parsed = new Map<string, { lines: LineCounter; documents: Document.Parsed[] }>();

  write(value: Json, styles: readonly (Style | undefined)[] = []): string {
    const originals = styles.map((style) => style && this.#nodeOf(style));
    const document = new Document();
    document.contents = nodeFor(value, originals);
    const text = document.toString({ lineWidth: 0, singleQuote: true, flowCollectionPadding: false });
    const read = new Problems().attempt(() => parseYaml(text, '').map((node) => valueOf(node)));
    // The library's idea of YAML is not quite Helm's.
    return sameJson(read, [value]) ? text : emitYaml(value);
  }

  #nodeOf({ text, line, path }: Style): unknown {
    const { lines, documents } = remember(this.#parsed, text, () => {
      const lineCounter = new LineCounter();
      return {
        lines: lineCounter,
        documents: [...parseAllDocuments(text, { lineCounter, uniqueKeys: false })],
      };
    });
    const document = documents.find(
      ({ contents }) => contents && lines.linePos(contents.range[1]).line >= line,
    );
    return document?.getIn(path, true);
  }
}

function nodeFor(value: Json, originals: readonly unknown[]): Node {
  if (Array.isArray(value)) {
    const lists = originals.filter(isSeq);
    const list = new YAMLSeq();
    list.items = value.map((item, index) =>
      nodeFor(
        item,
        lists.map(({ items }) => items[index]),
      ),
    );
    list.flow =
      lists.at(-1)?.flow ??
      (lists.length === 0 && value.length === 1 && typeof value[0] === 'string' && value[0].length < 30);
    return withComments(list, lists.at(-1));
  }
  if (isObject(value)) {
    const maps = originals.filter(isMap);
    const pairs = maps.flatMap(({ items }) =>
      items.flatMap((pair) =>
        isScalar(pair.key) ? [{ name: String(pair.key.value), key: pair.key, value: pair.value }] : [],
      ),
    );
    // The library gives the comment above a map's first key to the map.
    for (const {
      items: [first],
      commentBefore,
    } of maps)
      if (commentBefore && isScalar(first?.key)) first.key.commentBefore ??= commentBefore;
    const map = new YAMLMap();
    for (const name of new Set([...pairs.map((pair) => pair.name), ...Object.keys(value)])) {
      const child = Object.hasOwn(value, name) ? value[name] : undefined;
      const own = pairs.filter((pair) => pair.name === name);
      if (child !== undefined)
        map.items.push(
          new Pair(
            withComments(scalarFor(name), own.at(-1)?.key),
            nodeFor(
              child,
              own.map((pair) => pair.value),
            ),
          ),
        );
    }
    return map;
  }
  const same = originals.filter(isScalar).findLast((one) => one.value === value);
  const scalar = scalarFor(value);
  if (typeof value === 'string' && same?.type !== Scalar.PLAIN) scalar.type = same?.type ?? scalar.type;
  return withComments(scalar, same ?? originals.findLast(isScalar));
}

function scalarFor(value: Json): Scalar {
  const scalar = new Scalar(value);
  if (typeof value === 'string' && !value.includes('\n') && resolvePlain(value).value !== value)
    scalar.type = Scalar.QUOTE_SINGLE;
  return scalar;
}

function withComments<T extends Node>(node: T, from: Node | undefined): T {
  // An editor's schema was for the old tool's file.
  const commentBefore = from?.commentBefore?.replace(/^ ?yaml-language-server:.*\n?/m, '') || undefined;
  return Object.assign(node, { comment: from?.comment, commentBefore, spaceBefore: from?.spaceBefore });
}
