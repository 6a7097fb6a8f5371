import { posix } from 'node:path';

import { sortedSet } from '../../collections.ts';
import { Problems } from '../../fleet/problem.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import type { Reading } from '../read/reading.ts';

const IS_ENTRY = /(^|\/)helmfile\.ya?ml(\.gotmpl)?$/;

/** The file that was named, or the folder's own helmfile, or else the outermost ones under it. */
export async function entriesOf({ repository: { files, path } }: Reading): Promise<string[]> {
  if ((await files.find(path))?.type === 'file' || posix.basename(path) === 'helmfile.d') return [path];
  const all = await files.under(path, (folder) => !/(^|\/)\.[^/]+$/.test(folder));
  const entries = sortedSet(
    all.flatMap((one) => (IS_ENTRY.test(one) ? [one] : (/^(.*\/)?helmfile\.d(?=\/)/.exec(one)?.[0] ?? []))),
  );
  const isUnder = (entry: string, other: string): boolean =>
    posix.dirname(entry) !== posix.dirname(other) &&
    !posix.relative(posix.dirname(other), entry).startsWith('..');
  return entries.filter((entry) => !entries.some((other) => isUnder(entry, other)));
}

/** Helmfile cannot list them. They are the keys of `environments`, in the entry or in a file that it names. */
export function environmentsOf(entry: string, texts: ReadonlyMap<string, string>): string[] {
  const own = [...texts.keys()].filter((path) => path === entry || posix.dirname(path) === entry);
  const isNamed = (path: string): boolean =>
    own.some((one) => texts.get(one)?.includes(posix.basename(path)));
  const declaredIn = (paths: readonly string[]): string[] =>
    paths.flatMap((path) =>
      [
        ...(texts.get(path) ?? '').matchAll(/^environments:(.*\n?(?:(?:[ \t#].*|\{\{.*)?(?:\n|$))*)/gm),
      ].flatMap(([, block = '']) => {
        const inFlow = /^\s*\{[^{]/.test(block)
          ? new Problems().attempt(() => parseYaml(block, path))?.[0]
          : undefined;
        if (inFlow?.kind === 'map') return inFlow.entries.map(({ text }) => text);
        const indent = /^( +)["'\w]/m.exec(block.slice(block.indexOf('\n')))?.[1] ?? '  ';
        return [...block.matchAll(new RegExp(`\\n${indent}["']?(\\w[-\\w.]*)["']?:`, 'g'))].map(
          ([, name = '']) => name,
        );
      }),
    );
  const names = [own, [...texts.keys()].filter(isNamed)].map(declaredIn).find((some) => some.length > 0) ?? [
    'default',
  ];
  return sortedSet(names);
}
