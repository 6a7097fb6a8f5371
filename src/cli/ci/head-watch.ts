import { poll } from '../../async.ts';
import { FermataError } from '../../errors.ts';
import { MADE_WAY } from '../../execute/waits.ts';
import { resolveCluster } from '../../fleet/resolve/resolve-cluster.ts';
import { descentOf } from '../../git/ancestry.ts';
import type { Repository } from '../../git/repository.ts';
import { clusterIn } from '../../hub/order.ts';
import { Commits, type Commit } from '../../lineage/commits.ts';
import { shortCommit } from '../../report/terminal.ts';
import type { HeadWatch } from '../passes.ts';
import type { CiJob } from './job.ts';

/** All the passes that wait share one question to the git server in this time. */
const ASK_EVERY = 3000;

/** Tells the passes towards `commit` when the branch has moved on. */
export function watchHead(repository: Repository, branch: string, commit: string): HeadWatch {
  const [ref, commits] = [`refs/heads/${branch}`, new Commits(repository)];
  let asked: { at: number; head: Promise<Commit> } | undefined;
  return {
    async assertIsHead() {
      if ((await repository.at(ref)).commit !== commit) throw new FermataError('lock-lost', MADE_WAY);
    },
    async hasNewerCommit(name) {
      if (!asked || Date.now() - asked.at >= ASK_EVERY) asked = { at: Date.now(), head: commits.at(ref) };
      const head = await asked.head.catch(() => undefined);
      // A head that cannot be applied is no reason to stop waiting.
      if (!head?.reading.valid || head.commit === commit) return false;
      if (name === undefined) return true;
      const cluster = clusterIn(head, name);
      return cluster !== undefined && (await resolveCluster(head.reading.fleet, cluster)).valid;
    },
  };
}

/** How long a mirror or a replica gets to catch up with a push. */
const CATCH_UP = 10_000;

/** Throws if the server's branch stays behind the job's own commit, since going there would take the fleet back. */
export async function awaitPush(pushed: string, { repository, watched, host }: CiJob): Promise<void> {
  const isBehind = async (): Promise<boolean> => {
    const { commit } = await repository.at(`refs/heads/${watched.branch}`);
    return commit !== pushed && (await descentOf(repository.links, pushed, commit)) === 'yes';
  };
  if (!(await poll(isBehind, (behind) => !behind, { until: Date.now() + CATCH_UP, signal: host.signal })))
    return;
  const message = `on the server, ${watched.branch} is behind this job's commit ${shortCommit(pushed)}, so nothing was applied`;
  throw new FermataError('git', message, {
    hint: 'If the server is a mirror, update it. If a force push took the branch back, that has a job of its own.',
  });
}
