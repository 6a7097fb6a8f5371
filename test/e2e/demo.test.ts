import { execa } from 'execa';
import { expect, inject, test } from 'vitest';

test('the demo plays to its end, and each scene checks what it shows', async () => {
  const { stdout } = await execa('tsx', ['test/demo/demo.ts', '--dist', inject('dist')], {
    preferLocal: true,
    env: { NO_COLOR: '1' },
  });

  expect(stdout).toMatch(
    /staging +ingress\/ingress upgraded, revision 2\n +staging +ingress\/dashboard uninstalled/,
  );
  expect(stdout).toMatch(
    /failure, Stage canary is halted at \w+; 0 of 1 passed; staging: shop\/shop has failed/,
  );
  expect(stdout).toContain('7 releases on 3 clusters, all ready');
}, 400_000);
