import { join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { mayPrecede, spanOf } from '../../src/git/ancestry.ts';
import { Checkout } from '../../src/git/checkout.ts';
import { scratchFolder } from '../preview/planning.ts';
import { createRepo, isolatedGitEnv } from '../testbed/git-repo.ts';

test('descent is what the real git says, whatever the dates of the commits', async () => {
  const repo = await createRepo(join(scratchFolder(), 'repo'));
  const tree = await repo.git('write-tree');
  const shapes = fc.record({
    back: fc.uniqueArray(fc.nat(4), { maxLength: 2 }),
    skew: fc.constantFrom(0, 0, 0, -1, -9, 9),
  });
  const marks: { commit: string; time: number }[] = [];
  for (const { back, skew } of fc.sample(shapes, { seed: 14, numRuns: 24 })) {
    const time = 1_700_000_000 + (marks.length >> 1) + skew;
    const parents = back.flatMap((steps) =>
      marks.length > steps ? ['-p', marks[marks.length - 1 - steps].commit] : [],
    );
    const env = { ...isolatedGitEnv(), GIT_COMMITTER_DATE: `${time} +0200` };
    const { stdout } = await execa('git', ['commit-tree', tree, '-m', `${marks.length}`, ...parents], {
      cwd: repo.dir,
      env,
    });
    marks.push({ commit: stdout, time });
  }
  const checkout = new Checkout(repo.dir, isolatedGitEnv());
  onTestFinished(() => checkout.close());
  await checkout.at(marks[0].commit);

  const read = new Map(
    await Promise.all(marks.map(async ({ commit }) => [commit, await checkout.links(commit)] as const)),
  );
  const links = async (commit: string) => read.get(commit);
  const ancestors = await Promise.all(marks.map(({ commit }) => repo.git('rev-list', commit)));
  for (const [h, head] of marks.entries()) {
    for (const [b, base] of marks.entries()) {
      const { descent, commits } = await spanOf(links, base, head.commit);
      expect(descent).toBe(ancestors[h].includes(base.commit) ? 'yes' : 'no');
      expect(await mayPrecede(links, head, base)).toBe(h !== b && ancestors[b].includes(head.commit));
      const after = ancestors[h].split('\n').filter((commit) => !ancestors[b].includes(commit));
      expect([...commits.keys()]).toEqual(expect.arrayContaining(after));
    }
  }
});
