import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';

import pLimit from 'p-limit';

import { ChartCache } from '../charts/chart-cache.ts';
import { writeFiles } from '../charts/chart-files.ts';
import { groupBy } from '../collections.ts';
import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { digestOfFiles } from '../fleet/kustomize/files.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { refuse, type Place } from '../fleet/problem.ts';
import { toJson, type JsonObject } from '../json.ts';
import { objectsOf } from '../plan/manifest.ts';
import { asKustomizePatch, type Merge } from '../plan/patches.ts';
import { quoted } from '../redactor.ts';
import { STDIN, supervise } from '../supervised.ts';

const INSTALL =
  'Install Kustomize 5 (https://kustomize.io), and put it on PATH or name it in FERMATA_KUSTOMIZE.';
const [SECONDS, MEMORY_MIB] = [60, 2048];
const OUTPUT = 'built.yaml';

type Files = ReadonlyMap<string, Uint8Array>;
type Ran = { readonly printed: string } | { readonly failure: string };

/** The `kustomize` program, with no plugins, no Helm, and none of this process's variables. */
export class Kustomize {
  readonly #program: string;
  readonly #path: string | undefined;
  readonly #cache: ChartCache;
  readonly #running = pLimit(availableParallelism());

  constructor(env: Environment, cacheDir: string) {
    this.#program = variable(env, 'FERMATA_KUSTOMIZE') ?? 'kustomize';
    this.#path = env.PATH;
    this.#cache = new ChartCache(cacheDir);
  }

  async version(signal: AbortSignal): Promise<string> {
    const ran = await this.#run(new Map(), () => ['version'], '', signal);
    if ('printed' in ran) return ran.printed.trim();
    throw new FermataError('source', `${this.#program} cannot be run`, { hint: INSTALL });
  }

  /** What it prints for a folder of the files. The same files are built only once. */
  async build(files: Files, folder: string, place: Place, signal: AbortSignal): Promise<string> {
    const entry = await this.#cache.obtain(`kustomize ${folder} ${digestOfFiles(files)}`, async () => {
      const ran = await this.#run(files, (scratch) => ['build', join(scratch, folder)], '', signal);
      if ('failure' in ran)
        refuse(place, `does not build: ${ran.failure}`, 'Run kustomize build on it to see more.');
      return new Map([[OUTPUT, Buffer.from(ran.printed)]]);
    });
    return readFile(join(entry, OUTPUT), 'utf8');
  }

  /** Strategic merges. The objects go through a pipe, since a chart's Secrets must not reach the disk. */
  merging(signal: AbortSignal): Merge {
    return async (objects, patch) => {
      // Kustomize takes no two objects of one name, and a chart may have a hook and an object that share theirs.
      const namesakes = groupBy(objects, keyOf);
      const batches = groupBy(objects, (one) => namesakes.get(keyOf(one))?.indexOf(one));
      const merged = new Map<KubeObject, KubeObject | undefined>();
      for (const batch of batches.values()) {
        const results = new Map((await this.#merge(batch, patch, signal)).map((one) => [keyOf(one), one]));
        for (const object of batch) merged.set(object, results.get(keyOf(object)));
      }
      return objects.map((object) => merged.get(object));
    };
  }

  async #merge(
    objects: readonly [KubeObject, ...KubeObject[]],
    patch: JsonObject,
    signal: AbortSignal,
  ): Promise<KubeObject[]> {
    const [first] = objects;
    // One for each object, since under a target Kustomize turns a label's null into the text "null".
    const patches = objects.map((object) => ({ patch: asKustomizePatch(patch, object) }));
    const files = new Map([['kustomization.yaml', Buffer.from(toJson({ resources: [STDIN], patches }))]]);
    const args = (scratch: string): string[] => ['build', '--load-restrictor=LoadRestrictionsNone', scratch];
    const ran = await this.#run(files, args, objects.map(toJson).join('\n---\n'), signal);
    if ('printed' in ran) return objectsOf(ran.printed);
    throw new FermataError('values', `cannot merge into ${nameOf(first)}: ${quoted(ran.failure)}`, {
      hint: 'Compare the patch with the object.',
    });
  }

  #run(files: Files, args: (scratch: string) => string[], input: string, signal: AbortSignal): Promise<Ran> {
    return this.#running(() =>
      this.#cache.withScratch(async (scratch) => {
        await writeFiles(scratch, files);
        const slow = AbortSignal.timeout(SECONDS * 1000);
        const { code, stdout, stderr } = await supervise(
          [this.#program, ...args(scratch)],
          input,
          { PATH: this.#path },
          { signal: AbortSignal.any([signal, slow]), memoryMiB: MEMORY_MIB, asPipe: true },
        );
        signal.throwIfAborted();
        if (code === 0) return { printed: stdout };
        if (code === 126 || code === 127)
          throw new FermataError('source', `${this.#program} cannot be run`, { hint: INSTALL });
        return {
          failure: slow.aborted ? `kustomize did not finish in ${SECONDS} s` : errorIn(stderr, scratch),
        };
      }),
    );
  }
}

/** Without the paths of the workspace, or the chain of bases that led to the error. */
function errorIn(stderr: string, scratch: string): string {
  const said = /^Error: (.*)/ms.exec(stderr)?.[1] ?? stderr.split('\n')[0] ?? '';
  return (
    said
      .replaceAll(`${scratch}/`, '')
      .replace(/^.*recursed (accumulation|merging) (of|from) path /s, '')
      .replace(/(?<=['"\s])(fleet|git-[0-9a-f]{16})\/|\.fermata\/[0-9a-f]{16}\//g, '')
      .replace(/\s+/g, ' ')
      .trim()
      .slice(0, 1000) || 'kustomize was stopped before it finished'
  );
}
