import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import { judgePromotion, type PromotionVerdict } from '../../decide/rollout/promotion.ts';
import { FermataError } from '../../errors.ts';
import { ROOT_FILE, type Fleet } from '../../fleet/load-fleet.ts';
import { stagesOf, type Stage } from '../../fleet/stages.ts';
import { suggest } from '../../fleet/suggest.ts';
import { withPromoted } from '../../fleet/write-promoted.ts';
import { Connector } from '../../kube/connect.ts';
import { Commits } from '../../lineage/commits.ts';
import { Past } from '../../lineage/past.ts';
import { folderSecrets } from '../../secrets/folder-secrets.ts';
import { Branch } from '../../stages/branch.ts';
import { rolloutInputs } from '../../stages/inputs.ts';
import { EXIT, printNotice, printResult, type ExitCode, type Host } from '../console.ts';
import { requireFleet, requireWorkingTree, usingRepository, type FleetOptions } from '../fleet-options.ts';
import { Screen } from '../screen.ts';
import { NOT_READ, readStandings } from '../standings.ts';

export interface PromoteOptions extends Omit<FleetOptions, 'cluster' | 'selector'> {
  readonly hub?: string;
}

/** Writes `promoted` into the working tree's `fermata.yaml`, for a person to commit. */
export function promote(name: string, options: PromoteOptions, host: Host): Promise<ExitCode> {
  return usingRepository(options, host, async (repository) => {
    const tree = await requireWorkingTree(repository, `promote edits ${ROOT_FILE}`);
    const fleet = await requireFleet(tree);
    const stages = upToManual(fleet, name);
    const promoted = await repository.at(options.ref ?? 'HEAD');
    await requireFleet(promoted);
    const { commit } = promoted;
    const short = commit.slice(0, 7);

    const branch = new Branch(await Past.of(repository, new Commits(repository), undefined, fleet));
    const verdict = await judge(branch, stages, commit, options, host);
    if (verdict.type === 'not-passed') {
      const newest = verdict.newest?.slice(0, 7);
      throw new FermataError('not-passed', `commit ${short} has not passed ${verdict.reason}`, {
        hint: newest
          ? `The newest that has is ${newest}: fermata promote ${name} --ref ${newest}`
          : 'Run fermata status.',
      });
    }
    if (verdict.type === 'unknown')
      printNotice(
        host,
        `It is not known whether ${short} has passed ${verdict.reason}\nStage ${name} gets it only once it has.`,
      );

    const path = join(tree.root, ROOT_FILE);
    const changed = stages.at(-1)?.promoted !== commit;
    if (changed) await writeFile(path, withPromoted(await readFile(path), stages.length - 1, commit));
    printResult(
      host,
      options.output,
      { stage: name, commit, changed, passed: verdict.type === 'passed' },
      () => [
        changed
          ? `${ROOT_FILE} now promotes ${short} to stage ${name}. Commit and push it to roll that out.`
          : `${ROOT_FILE} promotes ${short} to stage ${name} already.`,
      ],
    );
    return EXIT.done;
  });
}

function upToManual(fleet: Fleet, name: string): Stage[] {
  const stages = stagesOf(fleet);
  const index = stages.findIndex((stage) => stage.name === name);
  if (stages[index]?.manual) return stages.slice(0, index + 1);
  const manual = stages.flatMap((stage) => (stage.manual ? stage.name : []));
  const hint =
    manual.length > 0
      ? `The manual stages are ${manual.join(', ')}.`
      : `Give a stage manual: true in ${ROOT_FILE}.`;
  throw index < 0
    ? new FermataError('usage', `the fleet has no stage ${name}`, { hint: suggest(name, manual) ?? hint })
    : new FermataError('usage', `stage ${name} is not manual, so it takes commits by itself`, { hint });
}

async function judge(
  branch: Branch,
  stages: readonly Stage[],
  commit: string,
  { hub }: PromoteOptions,
  host: Host,
): Promise<PromotionVerdict> {
  const connector = new Connector(host.env, folderSecrets(host.env), new Screen(host));
  const standings = await readStandings(stages, {
    host,
    fleet: branch.fleet,
    connector,
    hub,
    asksHubOfAll: true,
  });
  const [inputs, facts] = await rolloutInputs(branch, stages, {
    of: ({ name }) => ({ standing: standings.get(name) ?? NOT_READ, isMovable: false }),
    commits: [commit],
  });
  if (!facts.newestFirst.includes(commit)) {
    throw new FermataError('usage', `commit ${commit.slice(0, 7)} is not in the history of HEAD`, {
      hint: 'Promote a commit of the branch that is rolled out. If this clone is behind or shallow, fetch the rest.',
    });
  }
  // The working tree is no commit that could be promoted.
  return judgePromotion(inputs, commit, { ...facts, newestFirst: facts.newestFirst.slice(1) });
}
