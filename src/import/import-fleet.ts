import { sortedBy } from '../collections.ts';
import { defaultMessage } from '../fleet/decode.ts';
import { releaseSpec } from '../fleet/entries.ts';
import { loadFleet } from '../fleet/load-fleet.ts';
import { UNREAD_PINS } from '../fleet/lock-file.ts';
import {
  describePlace,
  distinctProblems,
  reportProblems,
  type Problem,
  type ReportedProblem,
} from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { toJson } from '../json.ts';
import { readArgoCd } from './argocd/read-argocd.ts';
import type { Findings } from './findings.ts';
import type { Home } from './flux/clusters.ts';
import { readFlux } from './flux/read-flux.ts';
import { readHelmfile } from './helmfile/read-helmfile.ts';
import { idOfRelease, type Copies, type Model, type Tool } from './model.ts';
import { treeOf } from './read/files.ts';
import type { Reading } from './read/reading.ts';
import { referencesIn, spell } from './references.ts';
import { readSveltos } from './sveltos/read-sveltos.ts';
import { entryOf } from './write/items.ts';
import { layOut, type Layout } from './write/layout.ts';

export interface ImportRequest {
  readonly tool: Tool;
  readonly fleet: string;
  /** For Flux and for helmfile, in place of those that would be found. */
  readonly homes: readonly Home[];
  readonly environments: readonly string[];
}

/** What became of one release of the old repository, on one cluster. */
export interface ReleaseResult {
  readonly id: string;
  readonly cluster: string | undefined;
  readonly file: string;
  readonly line: number | undefined;
  /** `reported` has a problem. `unused` is one that the old tool does not deploy either. */
  readonly status: 'converted' | 'reported' | 'unused';
  readonly profile?: string;
}

export interface Imported {
  readonly files: Copies;
  readonly clusters: readonly string[];
  readonly isEmpty: boolean;
  readonly releases: readonly ReleaseResult[];
  readonly problems: readonly ReportedProblem[];
  readonly notes: readonly Problem[];
}

/** Reads the old repository, lays out the new one in memory, and checks that as `validate` would. */
export async function importFleet(
  reading: Reading,
  { tool, fleet, homes, environments }: ImportRequest,
): Promise<Imported> {
  const { findings, repository } = reading;
  const readers = {
    flux: () => readFlux(reading, homes),
    helmfile: () => readHelmfile(reading, environments),
    argocd: () => readArgoCd(reading),
    sveltos: () => readSveltos(reading),
  };
  const model = withoutInvalid(await readers[tool](), findings);
  for (const address of repository.guessed)
    findings.note(
      { file: repository.path },
      `${address} is taken to be this repository`,
      "If it is another, import from a clone whose origin is this one's address.",
    );
  const layout = layOut(fleet, model, findings);
  const files = new Map(layout.files);
  const hasSecrets = [...files.keys()].some((path) => /^secrets\/|\.secrets[-\d]*\.yaml$/.test(path));
  if (hasSecrets && (await repository.files.find('.sops.yaml')))
    files.set('.sops.yaml', await repository.files.bytes('.sops.yaml'));

  const invalid = await problemsOf(layout);
  const unconverted = new Map(
    findings.unconverted.map((one) => [toJson([one.id, one.cluster, describePlace(one.place)]), one]),
  );
  const written = layout.releases.map(({ cluster, release, profile }): ReleaseResult => {
    const { chart, place } = release;
    const isReported = unconverted.delete(toJson([idOfRelease(release), cluster, describePlace(place)]));
    const hasBadChart =
      chart.type === 'local' && invalid.some(({ file }) => file.startsWith(`${chart.path}/`));
    return {
      id: spell(idOfRelease(release)),
      cluster,
      file: place.file,
      line: place.line,
      status: isReported || hasBadChart ? 'reported' : 'converted',
      profile,
    };
  });
  const left = [...unconverted.values()].map(({ id, cluster, place, isUnused }): ReleaseResult => ({
    id: spell(id),
    cluster,
    file: place.file,
    line: place.line,
    status: isUnused ? 'unused' : 'reported',
  }));
  const spelled = (all: readonly Problem[]): Problem[] =>
    distinctProblems(
      all.map((one) => ({
        ...one,
        message: one.message.includes('\ue0f0') ? spell(one.message) : one.message,
      })),
    );
  return {
    files,
    clusters: layout.clusters,
    isEmpty: model.units.every(({ releases, config }) => releases.length + config.length === 0),
    releases: sortedBy([...written, ...left], ({ cluster = '', id }) => `${cluster} ${id}`),
    problems: [...reportProblems(spelled(findings.problems), []), ...invalid],
    notes: spelled(findings.notes),
  };
}

/** One release that no Profile could hold would make the whole repository invalid. */
function withoutInvalid({ clusters, units }: Model, findings: Findings): Model {
  const checked = units.map((unit) => ({
    ...unit,
    releases: unit.releases.filter((release) => {
      const entry = entryOf(release);
      const issue = releaseSpec
        .safeParse(entry, { error: defaultMessage })
        .error?.issues.find(({ path }) => referencesIn(entry[String(path[0])]).length === 0);
      if (!issue) return true;
      const [id, { place }] = [idOfRelease(release), release];
      const [message = '', fix = 'Correct it, and import again.'] = issue.message.split(/(?<=\w)\. /);
      findings.problem(place, `${id} is not converted: its ${issue.path.join('.')} ${message}`, fix);
      findings.unconverted.push(
        ...(unit.clusters.length > 0 ? unit.clusters : [undefined]).map((cluster) => ({
          id,
          place,
          cluster,
        })),
      );
      return false;
    }),
  }));
  return { clusters, units: checked };
}

/** What `validate` would say of the new repository, but for missing pins and variables, which have been named. */
async function problemsOf({ files }: Layout): Promise<ReportedProblem[]> {
  const reading = await loadFleet(
    treeOf(new Map([...files].map(([path, bytes]) => [path, () => bytes]))),
    UNREAD_PINS,
  );
  const fleet = reading.valid ? reading.fleet : reading.partial;
  const refusals = [];
  for (const cluster of fleet.clusters) {
    const resolution = await resolveCluster(fleet, cluster, reading.valid);
    if (!resolution.valid) refusals.push({ cluster: cluster.name, problems: resolution.problems });
  }
  const all = reportProblems(reading.valid ? [] : reading.problems, refusals);
  return all
    .filter(({ message }) => !message.startsWith('uses vars.'))
    .map((one) => ({ ...one, message: `in the new repository, this ${one.message}` }));
}
