import { posix } from 'node:path';

import { minimatch } from 'minimatch';

import { remember } from '../../collections.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { mergeValues, valuesOfDocuments } from '../../fleet/values.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { objectsAt, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Login } from '../model.ts';
import { Files, placeIn, treeOf, type Document } from '../read/files.ts';
import type { OldRepository } from '../read/old-repository.ts';

/** What a reference to a source of files comes to. */
export type Located =
  | {
      readonly type: 'own';
      readonly files: Files;
      readonly path: string;
      readonly ignore?: string | undefined;
    }
  | {
      readonly type: 'git';
      readonly git: string;
      readonly ref: string | undefined;
      readonly access: Omit<Login, 'url'>;
    };

/** The objects that Flux has on one cluster, by which sources, values and variables are looked up. */
export class Objects {
  readonly #repository: OldRepository;
  /** The cluster's folder. */
  readonly #home: string;
  readonly #documents = new Map<string, Document>();
  readonly #artifacts = new Map<string, Promise<Files>>();

  constructor(repository: OldRepository, home: string) {
    this.#repository = repository;
    this.#home = home;
  }

  add(document: Document): void {
    const { kind, metadata } = document.object;
    this.#documents.set(`${kind}/${metadata.namespace ?? ''}/${metadata.name}`, document);
    for (const { name } of kind === 'ArtifactGenerator'
      ? objectsAt(document.object, 'spec', 'artifacts')
      : [])
      this.#documents.set(
        `ExternalArtifact/${metadata.namespace ?? ''}/${typeof name === 'string' ? name : ''}`,
        document,
      );
  }

  /** `reference` has a kind, a name, and perhaps a namespace other than that of `user`. */
  get(reference: Json | undefined, user: Document): Document | undefined {
    return this.#documents.get(keyOfReference(reference, user));
  }

  require(reference: Json | undefined, user: Document, place: Place): Document {
    const fix = 'Add it to what the cluster applies, and import again.';
    return (
      this.get(reference, user) ??
      refuse(place, `needs ${keyOfReference(reference, user)}, which git does not have`, fix)
    );
  }

  /** Where the files of a source are, of which `path` is wanted. */
  async locate(reference: Json | undefined, user: Document, path: string, place: Place): Promise<Located> {
    const [source, kind] = [this.get(reference, user), textAt(reference, 'kind')];
    const clean = posix.normalize(path.replace(/^\/+/, '') || '.');
    if (source?.object.kind === 'ArtifactGenerator') {
      const files = remember(this.#artifacts, keyOfReference(reference, user), () =>
        this.#generate(source, textAt(reference, 'name')),
      );
      return { type: 'own', files: await files, path: clean };
    }
    // A bootstrap makes the first source, and a registry or bucket may be filled from any folder of the repository.
    const inTree = await this.#underAnyTop(clean);
    const isBootstrap = textAt(reference, 'name') === 'flux-system';
    if (kind !== 'GitRepository' || !source) {
      if (inTree !== undefined && kind !== 'ExternalArtifact' && (isBootstrap || clean !== '.'))
        return { type: 'own', files: this.#repository.files, path: inTree };
      if (isBootstrap) return { type: 'own', files: this.#repository.files, path: clean };
      this.require(reference, user, place);
      refuse(
        place,
        `takes its files from a ${kind ?? 'source'}, which Fermata does not read`,
        'Put them in git or at an address, and list that.',
      );
    }
    const spec = (...steps: string[]): string | undefined => textAt(source.object, 'spec', ...steps);
    const [git = '', ref] = [
      spec('url'),
      spec('ref', 'commit') ??
        spec('ref', 'name')?.replace(/^refs\/(heads|tags)\//, '') ??
        spec('ref', 'tag') ??
        spec('ref', 'branch'),
    ];
    const unsupported = [['ref', 'semver'], ['include'], ['recurseSubmodules']].find((steps) =>
      valueAt(source.object, 'spec', ...steps),
    );
    if (unsupported)
      refuse(
        placeIn(source, 'spec', ...unsupported),
        `its source has ${unsupported.join('.')}`,
        'Name one branch or tag that has the files, and import again.',
      );
    if (isBootstrap && inTree !== undefined)
      return { type: 'own', files: this.#repository.files, path: inTree, ignore: spec('ignore') };
    if (await this.#repository.isAt(git, clean))
      return {
        type: 'own',
        files: await this.#repository.at(ref, place),
        path: clean,
        ignore: spec('ignore'),
      };
    return { type: 'git', git, ref, access: accessTo(source) };
  }

  async #underAnyTop(path: string): Promise<string | undefined> {
    const steps = this.#home.split('/');
    for (let depth = 0; depth <= steps.length; depth++) {
      const found = await this.#repository.files.find(posix.join(...steps.slice(0, depth), path));
      if (found) return found.path;
    }
    return undefined;
  }

  /** An artifact, as source-watcher would copy it together. */
  async #generate(generator: Document, name: string | undefined): Promise<Files> {
    const artifacts = objectsAt(generator.object, 'spec', 'artifacts');
    const index = artifacts.findIndex((one) => one.name === name);
    const [contents, origins] = [new Map<string, () => Promise<Uint8Array>>(), new Map<string, string>()];
    for (const [step, copy] of objectsAt(artifacts[index], 'copy').entries()) {
      const place = placeIn(generator, 'spec', 'artifacts', index, 'copy', step);
      const [, alias, pattern = ''] = /^@([^/]+)\/(.*)/.exec(textAt(copy, 'from') ?? '') ?? [];
      const start = /^(.*?)\/?[^/]*[*?[{]/.exec(pattern)?.[1] ?? pattern;
      const reference = objectsAt(generator.object, 'spec', 'sources').find((one) => one.alias === alias);
      const located =
        reference?.kind === 'ExternalArtifact'
          ? undefined
          : await this.locate(reference, generator, start, place);
      if (located?.type !== 'own' || copy.strategy === 'Extract')
        refuse(
          place,
          'copies from another repository or an archive',
          'List that source under config, or as a chart.',
        );
      const { files, path } = located;
      const inSource = (file: string): string => posix.join(start, posix.relative(path, file));
      const isFile = (await files.find(path))?.type === 'file';
      for (const file of await files.under(path)) {
        const to = destinationOf(inSource(file), { pattern, start, isFile }, copy);
        if (to === undefined) continue;
        const before = copy.strategy === 'Merge' ? contents.get(to) : undefined;
        contents.set(to, async () =>
          before ? merged([await before(), await files.bytes(file)], file, place) : files.bytes(file),
        );
        origins.set(to, file);
      }
    }
    return new Files(treeOf(contents), `${name ?? ''}/`, (path) => origins.get(path) ?? path);
  }
}

function keyOfReference(reference: Json | undefined, user: Document): string {
  return [
    textAt(reference, 'kind'),
    textAt(reference, 'namespace') ?? user.object.metadata.namespace,
    textAt(reference, 'name'),
  ].join('/');
}

export function accessTo({ object }: Document): Omit<Login, 'url'> {
  const secret =
    textAt(object, 'spec', 'secretRef', 'name') ?? textAt(object, 'spec', 'certSecretRef', 'name');
  return { secret, plainHttp: valueAt(object, 'spec', 'insecure') === true };
}

/** As `cp` would place a file. Nothing if the operation does not take it. */
function destinationOf(
  file: string,
  { pattern, start, isFile }: { pattern: string; start: string; isFile: boolean },
  copy: JsonObject,
): string | undefined {
  const to = (textAt(copy, 'to') ?? '').replace(/^@artifact\//, '');
  const matches = (path: string, glob: string): boolean =>
    minimatch(path, glob, { dot: true, matchBase: !glob.includes('/') && glob !== pattern });
  const excluded = [copy.exclude ?? []].flat().filter((glob) => typeof glob === 'string');
  if (excluded.some((glob) => matches(file, glob) || matches(posix.relative(start, file), glob)))
    return undefined;
  if (start === pattern && isFile)
    return to === '' || to.endsWith('/') ? posix.join(to, posix.basename(file)) : posix.normalize(to);
  if (start === pattern) return posix.join(to, posix.basename(start), posix.relative(start, file));
  if (!matches(file, pattern) && !matches(file, `${pattern}/**`)) return undefined;
  return posix.join(to, pattern === `${start}/**` ? posix.relative(start, file) : file);
}

function merged(layers: readonly Uint8Array[], file: string, place: Place): Uint8Array {
  const texts = layers.map((bytes) => Buffer.from(bytes).toString());
  if (texts.some((text) => text.includes(CIPHERTEXT_START)))
    refuse(place, 'merges an encrypted file', 'List it under valuesFiles.');
  return Buffer.from(
    toJson(mergeValues(texts.map((text) => valuesOfDocuments(parseYaml(text, file), file)))),
  );
}
