import { posix } from 'node:path';

import { gatherWorkspace, kustomizationIn, type Gathered } from '../../fleet/kustomize/workspace.ts';
import { UNREAD_PINS } from '../../fleet/lock-file.ts';
import { InvalidRepository, Problems, type Place, type Problem } from '../../fleet/problem.ts';
import { addressOf, type Remote } from '../../fleet/recipe.ts';
import { RepoFiles } from '../../fleet/repo-files.ts';
import { decodeText } from '../../fleet/yaml/decode-text.ts';
import { lineOf, valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { objectsAt, textAt, toJson, type JsonObject } from '../../json.ts';
import { treeOf, type Document, type Files } from './files.ts';
import { buildOffline, listing } from './offline-build.ts';
import type { Reading } from './reading.ts';
import { traced } from './trace.ts';

const ROOT = 'fleet';
export const IS_KUSTOMIZATION = /(^|\/)(kustomization\.ya?ml|Kustomization)$/;
/** The fields of a kustomization that change no object but those which it names. */
const HARMLESS =
  /^(apiVersion|kind|metadata|resources|bases|components|namespace|helmCharts|helmGlobals|\w+Generator|generatorOptions|configurations|patchesStrategicMerge)$/;
/** What keeps a kustomization from being copied as it is. */
const NEEDS_CONVERTING = /fluxcd\.io\/v|argoproj\.io\/v1alpha1|\$\{/;

/** What a folder gives. */
export interface Built {
  readonly files: Files;
  readonly folder: string;
  readonly documents: readonly Document[];
  /** The paths of the files that went into it. */
  readonly read: ReadonlySet<string>;
  /** It is the folder's own kustomization, as it stands. */
  readonly isAsWritten?: boolean;
  /** These two are left out of the build, which has no network. */
  readonly remotes?: readonly Remote[];
  readonly charts?: readonly { readonly entry: JsonObject; readonly folder: string; readonly place: Place }[];
  /** What its kustomizations would do to those: put them in this namespace, or more than that. */
  readonly namespace?: string | undefined;
  readonly changesObjects?: boolean;
}

export async function hasKustomization(files: Files, folder: string): Promise<boolean> {
  const found = await files.find(folder);
  return (
    found?.type === 'folder' && (await kustomizationIn(files.repo, found, { file: folder })) !== undefined
  );
}

/** `documents` are those of the files that the build got to, as they are written. */
export class BuildFailed extends InvalidRepository {
  readonly built: Built;

  constructor(problems: readonly Problem[], built: Built) {
    super(problems);
    this.built = built;
  }
}

type Edit = (kustomization: JsonObject | undefined) => JsonObject | Promise<JsonObject>;

/** Builds a folder with Kustomize. `edit` is given its kustomization, if it has one, as Flux and Argo CD edit that. */
export async function build(
  { tools, signal }: Reading,
  files: Files,
  [path, place]: readonly [string, Place],
  edit?: Edit,
): Promise<Built> {
  const found = await files.repo.require(path, place, 'the top of the repository');
  const own = await kustomizationIn(files.repo, found, place);
  const folder = found.real;
  const reader = new BuildReader(
    files,
    own?.real ?? posix.join(folder, 'kustomization.yaml'),
    own !== undefined,
    edit,
  );
  const { read, charts, kustomizations } = reader;
  let workspace: Gathered | undefined;
  const result = (documents: readonly Document[]): Built => ({
    files,
    folder,
    documents,
    read,
    charts,
    isAsWritten: !edit && charts.length === 0,
    remotes: workspace?.remotes.map(({ remote }) => remote),
    namespace: kustomizations.map((one) => textAt(one, 'namespace')).find(Boolean),
    changesObjects: kustomizations.some(mayChangeOthers),
  });
  try {
    workspace = await gatherWorkspace(
      { repo: reader.repo, root: ROOT, pins: UNREAD_PINS },
      { ...found, path: folder },
      place,
    );
    const { objects, patchesRemote } = await buildOffline(workspace, (all) =>
      tools.kustomize.build(all, posix.join(ROOT, folder), place, signal),
    );
    const built = result(
      await traced(objects, workspace, files, own ? { file: files.originOf(own.path), line: 1 } : place),
    );
    return patchesRemote ? { ...built, changesObjects: true } : built;
  } catch (error) {
    if (!(error instanceof InvalidRepository)) throw error;
    const [remote] = workspace?.remotes ?? [];
    // It may need a field of an object that is not at hand. Fermata will fetch those, and build it as it is.
    if (
      remote &&
      result([]).isAsWritten &&
      !workspace?.manifests.some(({ text }) => NEEDS_CONVERTING.test(text))
    )
      return result([]);
    const fix =
      remote &&
      `It was built without ${addressOf(remote.remote)}. If it needs that, give that part a kustomization of its own, and list it under config.`;
    const problems = error.problems.map((one) => ({
      ...one,
      ...(one.file === reader.ownPath && !own ? place : { file: files.originOf(one.file) }),
      fix: fix ?? one.fix,
    }));
    const written = await new Problems().settleAll(
      [...read].filter((one) => /\.ya?ml$/.test(one)).map((one) => files.documents(one)),
    );
    throw new BuildFailed(problems, result(written.flat()));
  }
}

/** Gives a build its files, with the edit made and without `helmCharts`, and notes what it read. */
class BuildReader {
  readonly read = new Set<string>();
  readonly kustomizations: JsonObject[] = [];
  readonly charts: NonNullable<Built['charts']>[number][] = [];
  readonly ownPath: string;
  readonly repo: RepoFiles;

  constructor(files: Files, ownPath: string, exists: boolean, edit: Edit | undefined) {
    this.ownPath = ownPath;
    const read = async (path: string): Promise<Uint8Array> => {
      const isNew = path === ownPath && !exists;
      const bytes = isNew ? new Uint8Array() : await files.tree.read(path);
      if (!isNew) this.read.add(path);
      return IS_KUSTOMIZATION.test(path)
        ? this.#edited(bytes, path, files.originOf(path), path === ownPath ? edit : undefined)
        : bytes;
    };
    this.repo = new RepoFiles(treeOf(new Map([[ownPath, () => read(ownPath)]]), { ...files.tree, read }));
  }

  async #edited(bytes: Uint8Array, path: string, file: string, edit: Edit | undefined): Promise<Uint8Array> {
    const [node] = parseYaml(decodeText(bytes, path), path);
    const written = node?.kind === 'map' ? valueOf(node) : undefined;
    const edited = edit ? await edit(written) : written;
    if (!edited) return bytes;
    this.kustomizations.push(edited);
    for (const [index, entry] of objectsAt(edited, 'helmCharts').entries())
      this.charts.push({
        entry,
        folder: posix.dirname(path),
        place: { file, line: node && lineOf(node, ['helmCharts', index]) },
      });
    const { helmCharts, helmGlobals, ...rest } = edited;
    return edit || helmCharts ? Buffer.from(toJson(listing(rest))) : bytes;
  }
}

/** Whether it may change objects that were left out of the build. A patch with no target has found its object. */
function mayChangeOthers(kustomization: JsonObject): boolean {
  const { patches, ...rest } = kustomization;
  const isForOthers = ({ target }: JsonObject): boolean =>
    target !== undefined &&
    !/^(HelmRelease|Kustomization|Application(Set)?)$/.test(textAt(target, 'kind') ?? '');
  return (
    objectsAt(patches).some(isForOthers) ||
    Object.entries(rest).some(
      ([key, value]) => !HARMLESS.test(key) && !['[]', '{}', 'null'].includes(toJson(value)),
    )
  );
}

/** The objects of plain files. */
export async function readPlain(files: Files, folder: string, paths: readonly string[]): Promise<Built> {
  const documents = await Promise.all(paths.map((path) => files.documents(path)));
  return { files, folder, documents: documents.flat(), read: new Set(paths) };
}
