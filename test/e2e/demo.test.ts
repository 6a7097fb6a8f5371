import { execa } from 'execa';
import { expect, inject, onTestFinished, test } from 'vitest';

test('the demo plays to its end, each scene checks what it shows, and it stays up with its page', async () => {
  const args = ['--import', 'tsx', 'test/demo/demo.ts', '--keep', '--dist', inject('dist')];
  const demo = execa(process.execPath, args, { env: { NO_COLOR: '1' }, reject: false });
  onTestFinished(() => void demo.kill());
  let page = '';
  for await (const line of demo) {
    const [, url, token] = /page is at (\S+) and its token is (\S+)/.exec(line) ?? [];
    if (url) page = await (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).text();
    if (line.includes('git push origin main')) demo.kill('SIGINT');
  }
  const { stdout, stderr } = await demo;

  expect(page, stderr).toContain('7 releases on 3 clusters, all ready');
  expect(stdout).toMatch(
    /staging +shop\/shop +failed, rolled back .* Upgrade the shop\n[^]*?back to revision \d+\n +changes Deployment\/shop\/shop at spec/,
  );
  expect(stdout).toMatch(
    /staging +ingress\/ingress upgraded, revision 2\n +staging +ingress\/dashboard uninstalled/,
  );
  expect(stdout).toMatch(
    /failure, Stage canary is halted at \w+; 0 of 1 passed; staging: shop\/shop has failed/,
  );
  expect(stdout).toContain('7 releases on 3 clusters, all ready');
}, 400_000);
