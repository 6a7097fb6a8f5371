import { posix } from 'node:path';

import { groupBy, someOf, sortedSet } from '../../collections.ts';
import { InvalidRepository, Problems, refuse, type Place } from '../../fleet/problem.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { objectsAt, sameJson, textAt, toJson, valueAt, type JsonObject } from '../../json.ts';
import { idOfRelease, type Model, type Release, type Unit } from '../model.ts';
import type { Reading } from '../read/reading.ts';
import { Helmfile, STAND_INS, type Evaluation, type State } from './helmfile-program.ts';
import { releaseOf } from './release.ts';

const IS_ENTRY = /(^|\/)helmfile\.ya?ml(\.gotmpl)?$/;

/** `named` are the environments to read. By default, all that the helmfiles declare. */
export async function readHelmfile(reading: Reading, named: readonly string[]): Promise<Model> {
  const { repository, findings, env } = reading;
  const texts = new Map<string, string>();
  for (const path of await repository.files.under(
    '.',
    (folder) => !/(^|\/)(\.[^/]+|node_modules)$/.test(folder),
  )) {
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

/** The file that was named, or the folder's own helmfile, or else the outermost ones under it. */
async function entriesOf({ repository: { files, path } }: Reading): Promise<string[]> {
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
function environmentsOf(entry: string, texts: ReadonlyMap<string, string>): string[] {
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

async function readEnvironment(
  reading: Reading,
  helmfile: Helmfile,
  entry: string,
  environment: string,
  texts: ReadonlyMap<string, string>,
): Promise<Unit[]> {
  const { findings } = reading;
  const placeOf = (file: string, name: string): Place => ({
    file,
    line: lineWith(
      texts.get(file) ?? '',
      new RegExp(`name"?:\\s*["']?${name.replace(/[^-\w]/g, '.')}["']?\\s*(,|}|#|$)`),
    ),
  });
  const listed = await helmfile.list(entry, environment);
  const isWanted = (name: unknown, namespace: unknown): boolean =>
    listed.some(
      (one) =>
        one.name === name &&
        (one.namespace || '') === (namespace || '') &&
        one.enabled === true &&
        one.installed === true,
    );
  const evaluate = async (selector?: string): Promise<State[][]> => {
    const evaluation: Evaluation = { environment, selector };
    const [paths, contents] = await Promise.all([
      helmfile.build(entry, evaluation),
      helmfile.build(entry, { ...evaluation, embedsValues: true }),
    ]);
    // What comes out differently with another stand-in depends on an environment's secret.
    const hasSecrets = paths.some(
      ({ spec }) =>
        toJson(valueAt(spec, 'renderedvalues')).includes(STAND_INS[0]) ||
        valueAt(spec, 'environments', environment, 'secrets'),
    );
    return [
      paths,
      contents,
      hasSecrets
        ? await helmfile.build(entry, { ...evaluation, embedsValues: true, standIn: STAND_INS[1] })
        : contents,
    ];
  };
  // One release that helmfile cannot prepare offline must not take the others with it.
  const evaluations = await evaluate()
    .then((all) => [all])
    .catch(async (error: unknown) => {
      if (!(error instanceof InvalidRepository)) throw error;
      const each = [];
      for (const { name, namespace } of listed
        .filter((one) => isWanted(one.name, one.namespace))
        .map((one) => ({ name: textAt(one, 'name') ?? '', namespace: textAt(one, 'namespace') }))) {
        const file = [...texts.keys()].find((path) => placeOf(path, name).line !== 1) ?? entry;
        each.push(
          await findings.attempt(
            () => evaluate(`name=${name}${namespace ? `,namespace=${namespace}` : ''}`),
            { id: `${namespace || 'default'}/${name}`, place: placeOf(file, name), cluster: environment },
          ),
        );
      }
      return each.filter((one) => one !== undefined);
    });

  const found: { file: string; cluster: string; release: Release }[] = [];
  for (const [paths = [], contents = [], others = []] of evaluations) {
    for (const [at, state] of paths.entries()) {
      findings.noteOtherFields(
        state.spec.helmDefaults,
        ['kubeContext', 'timeout', 'wait', 'createNamespace', 'skipCRDs'],
        (field) => ({ file: state.file, line: lineWith(texts.get(state.file) ?? '', `${field}:`) }),
        'helmDefaults.',
      );
      if (objectsAt(state.spec, 'hooks').length > 0)
        findings.problem(
          { file: state.file, line: lineWith(texts.get(state.file) ?? '', /^hooks:/) },
          'its hooks run commands, which Fermata does not',
          'Make each a hook of a chart, or config.',
        );
      for (const [index, spec] of objectsAt(state.spec, 'releases').entries()) {
        const identity = {
          name: textAt(spec, 'name') ?? '',
          namespace: textAt(state.spec, 'namespace') || textAt(spec, 'namespace') || 'default',
        };
        const place = placeOf(state.file, identity.name);
        const cluster =
          textAt(spec, 'kubeContext') ||
          textAt(state.spec, 'environments', environment, 'kubeContext') ||
          textAt(state.spec, 'helmDefaults', 'kubeContext') ||
          environment;
        const subject = { id: idOfRelease(identity), place, cluster };
        if (
          spec.installed === false ||
          !(isWanted(spec.name, spec.namespace) || isWanted(spec.name, identity.namespace))
        ) {
          findings.note(
            place,
            'a release that is not installed in an environment is left out of it',
            'Fermata uninstalls only what it has managed.',
          );
          findings.unconverted.push({ ...subject, isUnused: true });
          continue;
        }
        if (!spec.namespace && !state.spec.namespace)
          findings.note(
            place,
            'a release with no namespace is taken to be in default',
            'If your kubeconfig context names another, correct it.',
          );
        const [embedded = {}, other] = [contents, others].map(
          (states): JsonObject | undefined => objectsAt(states[at]?.spec, 'releases')[index],
        );
        const release = await findings.attempt(() => {
          if (
            !sameJson(
              { ...embedded, secrets: undefined, chartPath: undefined },
              { ...other, secrets: undefined, chartPath: undefined },
            )
          )
            refuse(
              place,
              "it uses the environment's secrets in a template",
              "Move those values to a file under the release's own secrets, and import again.",
            );
          return releaseOf(reading, helmfile, { state, spec, embedded, place, identity });
        }, subject);
        if (release) found.push({ file: state.file, cluster, release });
      }
    }
  }
  // Helmfile syncs its files one after another.
  return [...groupBy(found, ({ cluster }) => cluster)].flatMap(([cluster, all]) => {
    const files = [...groupBy(all, ({ file }) => file)];
    return files.map(([file, group], index) => ({
      name: nameOfFile(file),
      id: `${environment} ${file}`,
      clusters: [cluster],
      dependsOn: files
        .slice(0, index)
        .slice(-1)
        .map(([before]) => `${environment} ${before}`),
      releases: group.map(({ release }) => release),
      config: [],
    }));
  });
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
