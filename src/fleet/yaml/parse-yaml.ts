import { isAlias, isMap, isScalar, isSeq, Scalar } from 'yaml';
import type { LineCounter, Pair, ParsedNode, YAMLMap } from 'yaml';

import { LIMITS } from '../limits.ts';
import { refuse } from '../problem.ts';
import { compose } from './compose.ts';
import { Expansion } from './expansion.ts';
import { isNull, type MapEntry, type MapNode, type YamlNode } from './nodes.ts';
import { keyOf, resolvePlain, resolveTagged, type Resolved } from './scalars.ts';
import { refuseDepth } from './tokens.ts';

export interface ParseOptions {
  /** Refuse a repeated key. Otherwise the last one wins, as in Helm. */
  readonly uniqueKeys?: boolean;
}

/** Looks like indentation, but YAML takes it as the start of a key. */
const LOOKALIKE_SPACE = /^[\u00a0\u2000-\u200b\u202f\u3000\ufeff]/;

/** The documents of a file, read as Helm and kubectl read them. Empty documents are left out. */
export function parseYaml(text: string, file: string, options: ParseOptions = {}): YamlNode[] {
  const { documents, lines } = compose(text, file);
  const expansion = new Expansion('aliases');
  const nodes = documents.map(({ contents }) =>
    new DocumentReader(file, lines, expansion, options).read(contents, 1, 0),
  );
  return nodes.filter((node) => !isNull(node));
}

class DocumentReader {
  readonly #file: string;
  readonly #lines: LineCounter;
  readonly #options: ParseOptions;
  readonly #expansion: Expansion;
  readonly #anchors = new Map<string, YamlNode>();

  constructor(file: string, lines: LineCounter, expansion: Expansion, options: ParseOptions) {
    this.#expansion = expansion;
    this.#file = file;
    this.#lines = lines;
    this.#options = options;
  }

  read(source: ParsedNode | null, parentLine: number, depth: number): YamlNode {
    if (source === null) return { kind: 'scalar', line: parentLine, value: null, text: '' };
    const line = this.#lines.linePos(source.range[0]).line;
    if (depth > LIMITS.yamlDepth) refuseDepth(this.#file, line);
    if (isAlias(source)) return this.#alias(source.source, line, depth);

    if (source.anchor) this.#anchors.delete(source.anchor);
    let node: YamlNode;
    if (isMap(source)) node = this.#map(source, line, depth);
    else if (isSeq(source)) {
      node = { kind: 'list', line, items: source.items.map((item) => this.read(item, line, depth + 1)) };
    } else node = { kind: 'scalar', line, value: this.#scalar(source, line).value, text: source.source };
    if (source.anchor) this.#anchors.set(source.anchor, node);
    return node;
  }

  #alias(name: string, line: number, depth: number): YamlNode {
    const anchor = this.#anchors.get(name);
    if (!anchor) {
      this.#refuse(
        line,
        'has an alias with no anchor before it',
        'Define the anchor first, or quote the value.',
      );
    }
    this.#expansion.add(anchor, depth, { file: this.#file, line });
    return anchor;
  }

  #scalar(source: Scalar.Parsed, line: number): Resolved {
    let scalar: Resolved | undefined = { type: 'other', value: source.source };
    if (source.tag !== undefined) scalar = resolveTagged(source.source, source.tag);
    else if (source.type === Scalar.PLAIN) scalar = resolvePlain(source.source);
    if (!scalar) this.#refuse(line, 'has a value that does not fit its tag', 'Remove the tag.');
    if (scalar.type === 'float' && !Number.isFinite(scalar.value)) {
      this.#refuse(line, 'has .inf or .nan, which JSON cannot hold', 'Put the value in quotes.');
    }
    return scalar;
  }

  #map(source: YAMLMap.Parsed, line: number, depth: number): MapNode {
    const entries: MapEntry[] = [];
    const written = new Map<string, number>();
    for (const pair of source.items) {
      if (isScalar(pair.key) && pair.key.type === Scalar.PLAIN && pair.key.source === '<<') {
        entries.push(...this.#merged(this.read(pair.value, line, depth + 1), pair.key));
        continue;
      }
      const entry = this.#entry(pair, line, depth);
      const first = written.get(entry.text);
      if (first !== undefined && this.#options.uniqueKeys) {
        const message = `repeats the key ${entry.text} of line ${first}`;
        this.#refuse(entry.line, message, 'Keep one of them, or put --- between two documents.');
      }
      written.set(entry.text, entry.line);
      entries.push(entry);
    }
    return { kind: 'map', line, entries: entries.length > written.size ? lastOfEach(entries) : entries };
  }

  #entry(pair: Pair<ParsedNode, ParsedNode | null>, mapLine: number, depth: number): MapEntry {
    const name = this.read(pair.key, mapLine, depth + 1);
    const { line } = name;
    if (name.kind !== 'scalar') {
      this.#refuse(line, 'has a map or list as a key', 'Put a value that starts with {{ in quotes.');
    }
    const key = keyOf(
      isScalar(pair.key) ? this.#scalar(pair.key, line) : { type: 'other', value: name.value },
    );
    if (key === undefined)
      this.#refuse(line, 'has a key that is null or too large', 'Put the key in quotes.');
    if (isScalar(pair.key) && pair.key.type === Scalar.PLAIN && LOOKALIKE_SPACE.test(key)) {
      this.#refuse(
        line,
        'has a key that starts with a non-breaking or invisible space',
        'Retype the indentation.',
      );
    }
    return { line, key, text: name.text, value: this.read(pair.value, line, depth + 1) };
  }

  /** go-yaml merges in place: over the keys before it, under those after it, and the first of a list wins. */
  #merged(value: YamlNode, key: Scalar.Parsed): MapEntry[] {
    const { line } = this.#lines.linePos(key.range[0]);
    return (value.kind === 'list' ? value.items.toReversed() : [value]).flatMap((map) =>
      map.kind === 'map' ? map.entries : this.#refuse(line, 'merges what is not a map', 'Give << a map.'),
    );
  }

  #refuse(line: number, message: string, fix: string): never {
    return refuse({ file: this.#file, line }, message, fix);
  }
}

/** An entry that a later one overrides is gone whole: it is neither merged nor substituted. */
function lastOfEach(entries: readonly MapEntry[]): MapEntry[] {
  const last = new Map(entries.map((entry, index) => [`${entry.key}\0${entry.text}`, index]));
  return entries.filter((entry, index) => last.get(`${entry.key}\0${entry.text}`) === index);
}
