import { distance } from 'fastest-levenshtein';

import type { Fleet } from './load-fleet.ts';
import { distinctProblems, type Problem } from './problem.ts';
import { eachText } from './yaml/nodes.ts';

/** `${WORD.REST}`. One that a second `$` escapes is meant as text. */
const LOOKS_LIKE_ONE = /(?<!\$)\$\{(\s*)(\w+)\.([^\s{}]+)\s*\}/g;

/** What was probably meant, for text that looks like a reference and is none. Others' `${var.x}` and the like are left. */
export function likelySpellings(text: string): { written: string; meant: string }[] {
  return [...text.matchAll(LOOKS_LIKE_ONE)].flatMap(([written, space, word = '', rest = '']) => {
    if (word === 'vars' || word === 'labels') return [{ written, meant: `\${cluster.${word}.${rest}}` }];
    const isNear = distance(word.toLowerCase(), 'cluster') <= 2 && /^(name\b|vars\.|labels\.)/.test(rest);
    return isNear && (word !== 'cluster' || space) ? [{ written, meant: `\${cluster.${rest}}` }] : [];
  });
}

/** Warnings about the profiles, and about the files that have been read for the clusters that were resolved. */
export async function misspeltReferences({ profiles, sources }: Fleet): Promise<Problem[]> {
  const files = await sources.filesRead();
  const documents = [
    ...profiles.map(({ source }) => source),
    ...files.flatMap(({ path, documents: nodes }) => nodes.map((node) => ({ file: path, node }))),
  ];
  const warnings: Problem[] = [];
  for (const { file, node } of documents) {
    eachText(node, (text, line) => {
      for (const { written, meant } of likelySpellings(text)) {
        const message = `${written} is not a reference, so it reaches the cluster as it is written`;
        warnings.push({ file, line, message, fix: `Did you mean ${meant}?` });
      }
    });
  }
  return distinctProblems(warnings);
}
