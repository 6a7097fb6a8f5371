import { remember } from '../../collections.ts';
import { gatherWorkspace, kustomizationIn, type Gathered } from '../kustomize/workspace.ts';
import type { Pins } from '../lock-file.ts';
import { refuseKustomization } from '../manifests.ts';
import { allOrProblems, refuse, type Place } from '../problem.ts';
import type { TextFile } from '../recipe.ts';
import type { Found, RepoFiles } from '../repo-files.ts';
import { isEncrypted } from '../sops-marks.ts';
import { scopeKey, type Scope } from '../substitution.ts';
import { decodeText } from '../yaml/decode-text.ts';
import type { YamlNode } from '../yaml/nodes.ts';
import { parseYaml } from '../yaml/parse-yaml.ts';
import { findLocalChart, type ChartInRepo } from './local-chart.ts';

export interface YamlFile {
  readonly path: string;
  readonly documents: readonly YamlNode[];
  /** The whole text, if SOPS encrypted it. */
  readonly ciphertext?: string;
  readonly isBlank: boolean;
}

/** The folder of a workspace that the fleet's own files go into. */
export const OWN_ROOT = 'fleet';

/** Results kept for one file or entry. Past this, each cluster has its own, and keeping them only costs memory. */
const VARIANTS_KEPT = 32;

/** The files that documents name, each read and parsed once for the whole fleet. */
export class Sources {
  readonly pins: Pins;
  readonly #repo: RepoFiles;
  readonly #workspaces = new Map<string, Promise<Gathered | undefined>>();
  readonly #yaml = new Map<string, Promise<YamlFile>>();
  readonly #folders = new Map<string, Promise<YamlFile[]>>();
  readonly #texts = new Map<string, Promise<TextFile[]>>();
  readonly #charts = new Map<string, Promise<ChartInRepo>>();
  readonly #variants = new WeakMap<object, Map<string, unknown>>();

  constructor(repo: RepoFiles, pins: Pins) {
    this.#repo = repo;
    this.pins = pins;
  }

  /** All that the folder's kustomization can read. Nothing if the path has none. */
  async kustomization(path: string, place: Place): Promise<Gathered | undefined> {
    const top = await this.#repo.require(path, place);
    return remember(this.#workspaces, top.path, async () =>
      top.type === 'folder' && (await kustomizationIn(this.#repo, top, place))
        ? gatherWorkspace({ repo: this.#repo, root: OWN_ROOT, pins: this.pins }, top, place)
        : undefined,
    );
  }

  async valuesFile(path: string, optional: boolean, place: Place): Promise<YamlFile | undefined> {
    const found = optional ? await this.#repo.find(path, place) : await this.#repo.require(path, place);
    if (found?.type === 'folder') refuse(place, `${path} is a folder`, 'Name a values file.');
    return found && this.#parse(found);
  }

  async configFiles(path: string, place: Place): Promise<YamlFile[]> {
    const top = await this.#repo.require(path, place);
    return remember(this.#folders, top.path, async () => {
      const files = await manifestFiles(this.#repo, top, place);
      return allOrProblems(files.map((file) => this.#parse(file)));
    });
  }

  /** The same files, unparsed. */
  async configTexts(path: string, place: Place): Promise<TextFile[]> {
    const top = await this.#repo.require(path, place);
    return remember(this.#texts, top.path, () => manifestTexts(this.#repo, top, place));
  }

  async chart(path: string, place: Place): Promise<ChartInRepo> {
    const top = await this.#repo.require(path, place);
    return remember(this.#charts, top.path, () => findLocalChart(this.#repo, path, place));
  }

  /** The values files and manifests that have been asked for so far, and could be read. */
  async filesRead(): Promise<YamlFile[]> {
    const results = await Promise.allSettled(this.#yaml.values());
    return results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  }

  /** Shares what `make` derives from `nodes` among the clusters whose variables give the same result. */
  shared<T>(owner: object, purpose: string, nodes: readonly YamlNode[], scope: Scope, make: () => T): T {
    const variants = remember(this.#variants, owner, () => new Map<string, unknown>());
    const key = `${purpose}\n${scopeKey(nodes, scope)}`;
    if (variants.size >= VARIANTS_KEPT && !variants.has(key)) return make();
    return remember(variants, key, make) as T;
  }

  #parse(file: Found): Promise<YamlFile> {
    return remember(this.#yaml, file.path, async () => {
      const text = decodeText(await this.#repo.read(file), file.path);
      const documents = parseYaml(text, file.path);
      const ciphertext = isEncrypted(documents, file.path) ? text : undefined;
      return { path: file.path, documents, ciphertext, isBlank: isBlank(text, documents) };
    });
  }
}

const KUSTOMIZATION = /(^|\/)kustomization(\.ya?ml)?$/i;

/** The file, or the manifests under the folder. */
async function manifestFiles(repo: RepoFiles, top: Found, place: Place): Promise<Found[]> {
  const files = (await repo.walk(top, place)).filter(
    (file) => top.type === 'file' || isManifestName(file.path),
  );
  const stray = files.find((file) => KUSTOMIZATION.test(file.path));
  return stray ? refuseKustomization({ file: stray.path, line: 1 }) : files;
}

export async function manifestTexts(repo: RepoFiles, top: Found, place: Place): Promise<TextFile[]> {
  const files = await manifestFiles(repo, top, place);
  return allOrProblems(
    files.map(async (file) => ({ path: file.path, text: decodeText(await repo.read(file), file.path) })),
  );
}

export function isYamlName(path: string): boolean {
  return /\.ya?ml$/i.test(path) && !/(^|\/)\.sops\.ya?ml$/.test(path);
}

/** Nothing is left of it. One that is commented out is not blank: a person does that, and a bad merge does not. */
export function isBlank(text: string, documents: readonly YamlNode[]): boolean {
  return documents.length === 0 && !text.includes('#');
}

function isManifestName(path: string): boolean {
  return isYamlName(path) || /\.json$/i.test(path) || KUSTOMIZATION.test(path);
}
