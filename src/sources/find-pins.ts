import pLimit from 'p-limit';

import type { ChartStore } from '../charts/chart-store.ts';
import { remember, sortedBy } from '../collections.ts';
import { explainQuoting, FermataError } from '../errors.ts';
import { lastNameOf } from '../fleet/addresses.ts';
import type { GitChart } from '../fleet/desired-set.ts';
import type { FileTree } from '../fleet/file-tree.ts';
import { loadFleet, readPins } from '../fleet/load-fleet.ts';
import {
  describeFloating,
  keyOfPin,
  LOCK_FILE,
  pinnedTo,
  valueOfPin,
  UNKNOWN,
  type Floating,
  type Pin,
  type Pins,
} from '../fleet/lock-file.ts';
import { InvalidRepository, Refused, reportProblems, type Refusal } from '../fleet/problem.ts';
import type { Remote } from '../fleet/recipe.ts';
import { RepoFiles } from '../fleet/repo-files.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { suggest } from '../fleet/suggest.ts';
import { digestOf } from '../json.ts';
import { Redactor } from '../redactor.ts';
import { fetchInput } from './fetch-input.ts';
import type { SourceRequest, SourceStore } from './source-store.ts';

export interface PinChange {
  readonly change: 'added' | 'moved' | 'dropped' | 'failed';
  readonly source: string;
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  readonly reason?: string;
}

interface Tools {
  readonly charts: ChartStore;
  readonly sources: SourceStore;
}

const AT_ONCE = 8;

/**
 * The pins that a fleet needs. It keeps those that the lock file has, unless `update` is true or names them. A source
 * that cannot be read keeps its pin, the others go on, and none is dropped.
 */
export async function findPins(
  tree: FileTree,
  update: true | readonly string[],
  tools: Tools,
  signal: AbortSignal,
): Promise<{ pins: Pin[]; changes: PinChange[]; had: boolean }> {
  const repo = new RepoFiles(tree);
  const old = await readPins(repo).catch((error: unknown) => {
    throw error instanceof InvalidRepository ? new Refused(reportProblems(error.problems, [])) : error;
  });
  const { wanted, bases, registries } = await survey(tree);
  const names = new Map(
    [...old.map((pin) => ({ floating: pin, users: [] })), ...wanted.values()].map((one) => [
      keyOfPin(one.floating),
      namesOf(one),
    ]),
  );
  requireKnown(update === true ? [] : update, [...names.values()].flat());

  const search = new Search(
    old,
    tools,
    { registries, redactor: new Redactor(), signal },
    (floating) => update === true || update.some((name) => names.get(keyOfPin(floating))?.includes(name)),
  );
  await Promise.all([...wanted.values()].map(({ floating }) => search.valueOf(floating)));
  await pLimit(AT_ONCE).map(bases, (base) => search.lookInside(base));
  return { ...(await search.result()), had: (await repo.namesAtTop()).includes(LOCK_FILE) };
}

type InGit = GitChart | Extract<Remote, { git: string }>;

interface Wanted {
  readonly floating: Floating;
  /** The releases that ask for it. */
  readonly users: readonly string[];
}

/** What the clusters ask a pin for, and their git sources, which may ask for more. */
async function survey(
  tree: FileTree,
): Promise<{ wanted: Map<string, Wanted>; bases: InGit[]; registries: SourceRequest['registries'] }> {
  const wanted = new Map<string, { floating: Floating; users: string[] }>();
  const asking: Pins = {
    via: () => [],
    valueOf(floating, _place, user) {
      const { users } = remember(wanted, keyOfPin(floating), () => ({ floating, users: [] as string[] }));
      if (user !== undefined && !users.includes(user)) users.push(user);
      return Promise.resolve(UNKNOWN);
    },
  };
  const reading = await loadFleet(tree, asking);
  if (!reading.valid) throw new Refused(reportProblems(reading.problems, []));
  const [bases, refusals] = [new Map<string, InGit>(), [] as Refusal[]];
  for (const cluster of reading.fleet.clusters) {
    const resolution = await resolveCluster(reading.fleet, cluster);
    if (!resolution.valid) refusals.push({ cluster: cluster.name, problems: resolution.problems });
    const { releases = [], configs = [] } = resolution.valid ? resolution.desired.set : {};
    for (const { chart } of releases) if (chart.type === 'git') bases.set(digestOf(chart), chart);
    for (const remote of configs.flatMap(({ built }) => built?.remotes ?? []))
      if ('git' in remote) bases.set(digestOf(remote), remote);
  }
  if (refusals.length > 0) throw new Refused(reportProblems([], refusals));
  return { wanted, bases: [...bases.values()], registries: reading.fleet.spec.registries };
}

/** What `--update` knows a pin by. */
function namesOf({ floating, users }: Wanted): string[] {
  const address = 'chart' in floating ? floating.repo : 'git' in floating ? floating.git : floating.url;
  const own = 'chart' in floating ? floating.chart : lastNameOf(address);
  return [own, address, ...users.flatMap((id) => [id, id.replace(/.*\//, '')])];
}

function requireKnown(names: readonly string[], known: readonly string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new FermataError('usage', `nothing that is pinned is called ${unknown}`, {
    hint:
      suggest(unknown, known) ??
      'Name a chart, a release, an address or its last part. An exact version has no pin.',
  });
}

class Search implements Pins {
  readonly #old: ReadonlyMap<string, Pin>;
  readonly #tools: Tools;
  readonly #request: SourceRequest;
  readonly #mayMove: (floating: Floating) => boolean;
  readonly #asking = pLimit(AT_ONCE);
  readonly #found = new Map<string, Promise<Pin | undefined>>();
  readonly #failed = new Map<string, { floating: Floating; reason: string }>();

  constructor(
    old: readonly Pin[],
    tools: Tools,
    request: SourceRequest,
    mayMove: (floating: Floating) => boolean,
  ) {
    this.#old = new Map(old.map((pin) => [keyOfPin(pin), pin]));
    this.#tools = tools;
    this.#request = request;
    this.#mayMove = mayMove;
  }

  via(): never[] {
    return [];
  }

  async valueOf(floating: Floating): Promise<string> {
    const pin = await remember(this.#found, keyOfPin(floating), async () => {
      const old = this.#old.get(keyOfPin(floating));
      if (old && !this.#mayMove(floating)) return old;
      return this.#asking(async () => pinnedTo(floating, await this.#latest(floating))).catch(
        (error: unknown) => {
          this.#fail(floating, error);
          return old;
        },
      );
    });
    return pin ? valueOfPin(pin) : UNKNOWN;
  }

  /** Fetches a git source, to see that it has what is wanted, and what its kustomization names in turn. */
  async lookInside(source: InGit): Promise<void> {
    const { git, ref, commit: asked } = 'pin' in source ? source.pin : source;
    const commit = asked === UNKNOWN ? await this.valueOf({ git, ref }) : asked;
    if (commit === UNKNOWN) return;
    const [{ sources }, request] = [this.#tools, this.#request];
    const looking =
      'pin' in source
        ? sources.chart({ ...source, pin: { git, ref, commit } }, request)
        : fetchInput({ type: 'remote', remote: { ...source, commit } }, { sources, pins: this, request });
    await looking.catch((error: unknown) => this.#fail({ git, ref }, error));
  }

  async result(): Promise<{ pins: Pin[]; changes: PinChange[] }> {
    const failed = [...this.#failed.values()];
    const hasFailed = (pin: Pin): boolean =>
      failed.some(
        ({ floating }) =>
          keyOfPin(floating) === keyOfPin(pin) ||
          ('git' in floating && 'via' in pin && pin.via === floating.git),
      );
    const found = (await Promise.all(this.#found.values()))
      .filter((pin) => pin !== undefined)
      .filter((pin) => !hasFailed(pin));
    // What failed may be a misspelling of something that has a pin.
    const kept = failed.length > 0 ? this.#old.values() : [];
    const pins = new Map([...kept, ...found].map((pin) => [keyOfPin(pin), pin]));
    const failures = failed.map(({ floating, reason }): PinChange => ({
      change: 'failed',
      source: describeFloating(floating),
      reason,
    }));

    const changes = [...new Map([...this.#old, ...pins])].flatMap(([key, pin]): PinChange[] => {
      const [from, to] = [this.#old.get(key), pins.get(key)].map((one) => one && valueOfPin(one));
      const change = from === undefined ? 'added' : to === undefined ? 'dropped' : 'moved';
      return from === to ? [] : [{ change, source: describeFloating(pin), from, to }];
    });
    return {
      pins: sortedBy(pins.values(), keyOfPin),
      changes: sortedBy([...changes, ...failures], ({ source }) => source),
    };
  }

  #latest(floating: Floating): Promise<string> {
    if (!('chart' in floating)) return this.#tools.sources.latest(floating, this.#request);
    const { repo, chart: name, range: version } = floating;
    return this.#tools.charts.newest({ type: 'remote', repo, name, version }, this.#request);
  }

  #fail(floating: Floating, error: unknown): void {
    this.#request.signal.throwIfAborted();
    if (!(error instanceof FermataError)) throw error;
    const reason = this.#request.redactor.redactQuoted(explainQuoting(error));
    remember(this.#failed, keyOfPin(floating), () => ({ floating, reason }));
  }
}
