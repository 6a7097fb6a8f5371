import { isDeepStrictEqual } from 'node:util';
import { keyOf, objectDifferences, recordDifferences, recordIn } from './likeness.ts';
import { releasesOf, type Model } from './model.ts';
import { objectsOf, RENDER, valuesOf } from './repository.ts';

export interface Sighting {
  /** 0 for the first stage, or the only cluster. */
  stage: number;
  type: string;
  object: any;
  /** A pass may have been working towards any of these, so any of them can excuse what it did. */
  commits: readonly Model[];
}

/** Commits that want the same of a cluster have the same one. */
const contentsOf = (model: Model) =>
  JSON.stringify([
    [...objectsOf(model)].sort(([a], [b]) => a.localeCompare(b)),
    releasesOf(model)
      .map((release) => JSON.stringify(valuesOf(model, release)))
      .sort(),
  ]);

/** Is shown all that happens in a fleet's namespaces, in order, and says what breaks a promise. */
export class Judge {
  readonly #fleet: string;
  readonly #hookRuns = new Set<string>();
  /** What the first stage has now, and the contents that it has ever had in full. */
  readonly #early = new Map<string, any>();
  readonly #passed = new Set<string>();

  constructor(fleet: string) {
    this.#fleet = fleet;
  }

  see({ stage, type, object, commits }: Sighting): string | undefined {
    if (object.kind === 'Job') return type === 'ADDED' ? this.#seeHook(object) : undefined;
    if (stage === 0) {
      this.#follow(type, object, commits);
      return offenceOf(type, object, commits);
    }
    const passed = commits.filter((model) => this.#passed.has(contentsOf(model)));
    const isTooSoon = offenceOf(type, object, passed) !== undefined || !isWanted(type, object, passed);
    return (
      offenceOf(type, object, commits) ??
      (isTooSoon
        ? `${keyOf(object)} was ${type.toLowerCase()} for a commit that the first stage had not passed`
        : undefined)
    );
  }

  #seeHook(job: any) {
    const run = job.metadata.annotations[RENDER];
    if (this.#hookRuns.has(run)) return `the hook ${keyOf(job)} ran twice in one revision`;
    this.#hookRuns.add(run);
    return undefined;
  }

  #follow(type: string, object: any, commits: readonly Model[]) {
    if (type === 'DELETED') this.#early.delete(keyOf(object));
    else this.#early.set(keyOf(object), object);
    const objects = [...this.#early.values()];
    for (const model of commits) {
      const isEqual =
        objectDifferences(objects, this.#fleet, model).length === 0 &&
        recordDifferences(objects, model).length === 0;
      if (isEqual) this.#passed.add(contentsOf(model));
    }
  }
}

/** Config makes no revision, so its content tells which commit it is from. */
function isWanted(type: string, object: any, commits: readonly Model[]) {
  if (type === 'DELETED' || object.kind !== 'ConfigMap') return true;
  return commits.some((model) =>
    isDeepStrictEqual(objectsOf(model).get(keyOf(object))?.object.data, object.data),
  );
}

/** Whether every commit has a thing, from the first that had it. */
const staysIn = (had: boolean[]) => had.includes(true) && had.slice(had.indexOf(true)).every(Boolean);

function offenceOf(type: string, object: any, commits: readonly Model[]): string | undefined {
  const { kind, metadata } = object;
  if (kind === 'Secret') {
    const { name, status, version } = metadata.labels;
    const defined = commits.map((model) => releasesOf(model).find((release) => release.name === name));
    const isRemoved = status.startsWith('uninstall') || (type === 'DELETED' && status === 'deployed');
    if (isRemoved && staysIn(defined.map(Boolean)))
      return `the release ${name} stayed in git, and was uninstalled`;
    if (type !== 'ADDED') return undefined;
    const { config } = recordIn(object);
    return defined.some((release, at) => release && isDeepStrictEqual(valuesOf(commits[at], release), config))
      ? undefined
      : `revision ${version} of ${name} has the values of no one commit (${config.left}, ${config.right})`;
  }

  if (type !== 'DELETED' && !metadata.deletionTimestamp) return undefined;
  const key = keyOf(object);
  if (kind === 'PersistentVolumeClaim') return `the kept ${key} was deleted`;
  const had = commits.map((model) => {
    const wanted = objectsOf(model).get(key)?.object;
    return wanted !== undefined && isDeepStrictEqual(wanted.spec?.selector, object.spec?.selector);
  });
  // A rollback deletes what only the failed revision had.
  const stays = commits.some(({ failing }) => failing) ? had.every(Boolean) : staysIn(had);
  return stays ? `${key} stayed in git, and was deleted` : undefined;
}
