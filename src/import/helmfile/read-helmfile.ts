import { posix } from 'node:path';

import { groupBy, someOf, sortedSet } from '../../collections.ts';
import { Problems, type Place } from '../../fleet/problem.ts';
import { objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { idOfRelease, type Model, type Release, type Unit } from '../model.ts';
import type { Reading } from '../read/reading.ts';
import { isOwnFolder } from '../read/survey.ts';
import { entriesOf, environmentsOf } from './entries.ts';
import { evaluate } from './evaluate.ts';
import { Helmfile } from './helmfile-program.ts';
import { releaseOf } from './release.ts';

const READ_DEFAULTS = [
  'kubeContext',
  'timeout',
  'createNamespace',
  'skipCRDs',
  'postRenderer',
  'reuseValues',
];

/** `named` are the environments to read. By default, all that the helmfiles declare. */
export async function readHelmfile(reading: Reading, named: readonly string[]): Promise<Model> {
  const { repository, findings, env } = reading;
  const texts = new Map<string, string>();
  for (const path of await repository.files.under('.', isOwnFolder)) {
    const text = /\.(ya?ml|gotmpl)$/.test(path)
      ? await new Problems().settle(repository.files.text(path))
      : undefined;
    if (text !== undefined) texts.set(path, text);
  }
  const [entries, units] = [await entriesOf(reading), [] as Unit[]];
  await Helmfile.using(reading, texts, async (helmfile) => {
    for (const entry of entries) {
      for (const environment of named.length > 0 ? named : environmentsOf(entry, texts))
        units.push(
          ...((await findings.attempt(() => readEnvironment(reading, helmfile, entry, environment, texts))) ??
            []),
        );
    }
  });
  for (const [file, text] of texts) {
    const names = [...text.matchAll(/\b(?:requiredEnv|env)\s+"(\w+)"/g)]
      .map(([, name = '']) => name)
      .filter((name) => env[name]);
    if (names.length > 0)
      findings.note(
        { file, line: lineWith(text, `"${names[0] ?? ''}"`) },
        `what it read from ${someOf(sortedSet(names))} is now written out`,
        'If that is a secret, move it to an encrypted file before you commit.',
      );
  }
  return {
    clusters: sortedSet(units.flatMap(({ clusters }) => clusters)).map((name) => ({ name, context: name })),
    units,
  };
}

async function readEnvironment(
  reading: Reading,
  helmfile: Helmfile,
  entry: string,
  environment: string,
  texts: ReadonlyMap<string, string>,
): Promise<Unit[]> {
  const { findings } = reading;
  const placeIn = (file: string, wanted: string | RegExp): Place => ({
    file,
    line: lineWith(texts.get(file) ?? '', wanted),
  });
  const naming = (name: string): RegExp =>
    new RegExp(`name"?:\\s*["']?${name.replace(/[^-\w]/g, '.')}["']?\\s*(,|}|#|$)`, 'm');
  const placeOf = (name: string): Place =>
    placeIn(
      [entry, ...texts.keys()].find((path) => naming(name).test(texts.get(path) ?? '')) ?? entry,
      naming(name),
    );

  const found: { file: string; cluster: string; release: Release }[] = [];
  const evaluated = await evaluate(helmfile, findings, { entry, environment, placeOf });
  const contextOf = (state: JsonObject, release?: JsonObject): string | undefined =>
    [release, valueAt(state, 'environments', environment), state.helmDefaults]
      .map((holder) => textAt(holder, 'kubeContext'))
      .find(Boolean);
  // A nested helmfile that names no context runs in the current one, which is then that of the others.
  const [usual, ...unusual] = new Set(evaluated.flatMap(({ state }) => contextOf(state.spec) ?? []));
  for (const one of evaluated) {
    const {
      state: { file, spec: state },
      spec,
      identity,
    } = one;
    findings.noteOtherFields(
      state.helmDefaults,
      READ_DEFAULTS,
      (field) => placeIn(file, `${field}:`),
      'helmDefaults.',
    );
    if (objectsAt(state, 'hooks').length > 0)
      findings.problem(
        placeIn(file, /^hooks:/),
        'its hooks run commands, which Fermata does not',
        'Make each a hook of a chart, or config.',
      );

    const cluster = contextOf(state, spec) ?? (unusual.length === 0 ? usual : undefined) ?? environment;
    const place = placeIn(file, naming(identity.name));
    const subject = { id: idOfRelease(identity), place, cluster };
    if (!one.isInstalled) {
      findings.note(
        place,
        'a release that is not installed in an environment is left out of it',
        'Fermata uninstalls only what it has managed.',
      );
      findings.unconverted.push({ ...subject, isUnused: true });
      continue;
    }
    if (!spec.namespace && !state.namespace)
      findings.note(
        place,
        'a release with no namespace is taken to be in default',
        'If your kubeconfig context names another, correct it.',
      );
    const release = await findings.attempt(() => releaseOf(reading, helmfile, { ...one, place }), subject);
    if (release) found.push({ file, cluster, release });
  }
  // Helmfile syncs its files one after another.
  return [...groupBy(found, ({ cluster }) => cluster)].flatMap(([cluster, all]) =>
    [...groupBy(all, ({ file }) => file)].map(([file, group], index, files) => ({
      name: nameOfFile(file),
      id: `${environment} ${file}`,
      clusters: [cluster],
      dependsOn: files
        .slice(0, index)
        .slice(-1)
        .map(([before]) => `${environment} ${before}`),
      releases: group.map(({ release }) => release),
      config: [],
    })),
  );
}

function nameOfFile(file: string): string {
  const stem = posix.basename(file).replace(/(\.ya?ml|\.gotmpl)+$/, '');
  return !/^helmfile/.test(stem)
    ? stem
    : posix.dirname(file) === '.'
      ? 'releases'
      : posix.basename(posix.dirname(file));
}

function lineWith(text: string, wanted: string | RegExp): number {
  return (
    text
      .split('\n')
      .findIndex((line) => (typeof wanted === 'string' ? line.includes(wanted) : wanted.test(line))) + 1 || 1
  );
}
