import { FermataError } from '../../errors.ts';
import { MADE_WAY } from '../../execute/waits.ts';
import { resolveCluster } from '../../fleet/resolve/resolve-cluster.ts';
import type { Repository } from '../../git/repository.ts';
import { clusterIn } from '../../hub/order.ts';
import { Commits, type Commit } from '../../lineage/commits.ts';
import type { HeadWatch } from '../passes.ts';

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
