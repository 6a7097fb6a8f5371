import { resolve } from 'node:path';

import { count, groupBy } from '../../collections.ts';
import { FermataError } from '../../errors.ts';
import { describePlace, InvalidRepository, Refused, reportProblems } from '../../fleet/problem.ts';
import { cleanPath } from '../../fleet/repo-files.ts';
import { Findings } from '../../import/findings.ts';
import { importFleet, type Imported } from '../../import/import-fleet.ts';
import type { Tool } from '../../import/model.ts';
import { OldRepository } from '../../import/read/old-repository.ts';
import { requireFree, save } from '../../import/write/save.ts';
import { problemLines } from '../../report/problems.ts';
import type { Paint } from '../../report/terminal.ts';
import { EXIT, printResult, type ExitCode, type Host, type Output } from '../console.ts';
import { fleetNameFor } from '../starter-files.ts';
import { toolsFor } from '../tools.ts';

export interface ImportOptions {
  readonly out: string;
  readonly cluster?: readonly string[];
  readonly environment?: readonly string[];
  readonly output: Output;
}

const WANTED: Readonly<Record<Tool, string>> = {
  flux: 'Kustomization or HelmRelease that deploys anything',
  helmfile: 'helmfile with a release',
  argocd: 'Application or ApplicationSet that deploys anything',
  sveltos: 'ClusterProfile or Profile that deploys anything',
};

export async function importFrom(
  tool: Tool,
  source: string,
  options: ImportOptions,
  host: Host,
): Promise<ExitCode> {
  const { out, cluster = [], environment: environments = [] } = options;
  if ((cluster.length > 0 && tool !== 'flux') || (environments.length > 0 && tool !== 'helmfile'))
    throw new FermataError('usage', '--cluster is for flux, and --environment for helmfile', {
      hint: 'Remove it.',
    });
  const homes = cluster.map((text) => {
    const [, name, folder = ''] = /^([^=]+)=(.+)$/.exec(text) ?? [];
    if (name === undefined)
      throw new FermataError('usage', `--cluster ${text} names no folder`, {
        hint: 'Write NAME=FOLDER, from the top of the repository.',
      });
    return { name, folder: cleanPath(folder, { file: '--cluster' }) };
  });
  requireFree(out);

  const { env, signal } = host;
  const [repository, fleet] = [await OldRepository.open(source, env), fleetNameFor(resolve(out))];
  const reading = { repository, findings: new Findings(), tools: toolsFor(env), env, signal };
  const imported = await importFleet(reading, { tool, fleet, homes, environments })
    .catch((error: unknown) => {
      throw error instanceof InvalidRepository ? new Refused(reportProblems(error.problems, [])) : error;
    })
    .finally(() => repository.close());
  const { files, clusters, releases, problems, notes, isEmpty } = imported;
  if (isEmpty && problems.length === 0)
    throw new FermataError('usage', `${source} has no ${WANTED[tool]}`, {
      hint: 'Nothing was written. Check the tool, the folder and any --environment.',
    });
  if (!isEmpty) await save(out, files, signal);

  const directory = isEmpty ? undefined : resolve(out);
  printResult(
    host,
    options.output,
    { tool, fleet, directory, clusters, releases, problems, notes },
    (paint) => linesOf(imported, { fleet, out }, paint),
  );
  return isEmpty ? EXIT.invalid : problems.length > 0 ? EXIT.trouble : EXIT.done;
}

function linesOf(
  { clusters, releases, problems, notes, isEmpty }: Imported,
  { fleet, out }: { fleet: string; out: string },
  paint: Paint,
): string[] {
  const amounts = groupBy(releases, ({ status }) => status);
  const [converted = 0, reported = 0, unused = 0] = (['converted', 'reported', 'unused'] as const).map(
    (status) => amounts.get(status)?.length,
  );
  const verdict = [
    `Converted ${converted} of ${count(converted + reported, 'release')}, for ${count(clusters.length, 'cluster')}.`,
    ...(unused > 0
      ? [`${unused} more ${unused === 1 ? 'is' : 'are'} not deployed by the old tool either.`]
      : []),
    ...(problems.length > 0 ? [`${count(problems.length, 'thing')} could not be converted.`] : []),
  ];
  return [
    ...noteLines(notes).map((line) => paint('dim', line)),
    ...problemLines(problems, paint),
    ...(notes.length + problems.length > 0 ? [''] : []),
    paint(problems.length > 0 ? 'warn' : 'good', verdict.join(' ')),
    ...(isEmpty
      ? ['Nothing was written.']
      : [
          paint('plain', `Wrote the fleet ${fleet} to ${out}. Next, in that folder:`),
          '',
          '  # see that each file in clusters/ reaches its kubeconfig context',
          '  git init -b main && fermata lock && git add . && git commit -m "Import the fleet"',
          '  fermata takeover --dry-run',
        ]),
  ];
}

/** Each note once, however many places it is about, and each piece of advice once. */
function noteLines(notes: Imported['notes']): string[] {
  return [...groupBy(notes, ({ fix }) => fix)].flatMap(([fix, advised]) => [
    ...[...groupBy(advised, ({ message }) => message)].map(
      ([message, [first, ...others]]) =>
        `${describePlace(first)}${others.length > 0 ? ` and ${others.length} more` : ''}: note: ${message}`,
    ),
    `    ${fix}`,
  ]);
}
