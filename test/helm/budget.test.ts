import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';

import { maxHelmProcesses } from '../../src/helm/budget.ts';
import { HelmProgram } from '../../src/helm/helm-program.ts';
import { eventually } from '../testbed/eventually.ts';
import { ensureTools } from '../testbed/tools.ts';

const GIB = 1024 ** 3;

it.each([
  ['a laptop', 10, 32, 40],
  ['two cores', 2, 16, 8],
  ['many cores in a small container', 64, 2, 4],
  ["the agent's pod", 4, 0.5, 2],
])('helm processes at once on %s', (_, cores, gib, most) => {
  expect(maxHelmProcesses({ cores, bytes: gib * GIB })).toBe(most);
});

describe('on a machine with room for two', () => {
  /** The real helm, whose renders note their start and then wait until the gate opens. */
  async function gatedHelm() {
    const folder = await mkdtemp(join(tmpdir(), 'fermata-'));
    onTestFinished(() => rm(folder, { recursive: true, force: true }));
    const { helm } = await ensureTools(['helm']);
    const script = `#!/bin/sh
[ "$1" = version ] && exec '${helm}' "$@"
printf + >> "$0.log"; until [ -e "$0.open" ]; do sleep 0.02; done
'${helm}' "$@"; code=$?; printf - >> "$0.log"; exit $code\n`;
    const program = join(folder, 'gated');
    await writeFile(program, script, { mode: 0o755 });
    await writeFile(join(folder, 'Chart.yaml'), 'apiVersion: v2\nname: empty\nversion: 1.0.0\n');
    const env = { PATH: process.env.PATH, LC_ALL: 'C', FERMATA_HELM: program };
    const helms = new HelmProgram(env, folder, { cores: 8, bytes: GIB });
    return {
      render: (signal = new AbortController().signal, chart = folder) =>
        helms.run({ command: 'template', flags: {}, operands: ['one', chart], signal }),
      log: () => readFile(`${program}.log`, 'utf8'),
      open: () => writeFile(`${program}.open`, ''),
    };
  }

  it('runs six renders two at a time', async () => {
    const { render, log, open } = await gatedHelm();
    const all = Promise.all(Array.from({ length: 6 }, () => render()));
    await eventually(async () => (await log()).length >= 2);
    await open();
    await all;
    let running = 0;
    const levels = [...(await log())].map((sign) => (running += sign === '+' ? 1 : -1));
    expect([levels.length, Math.max(...levels)]).toEqual([12, 2]);
  });

  it('gives up a render that waits for its turn as soon as its pass ends, and never starts it', async () => {
    const { render, log, open } = await gatedHelm();
    const [running, pass] = [Promise.all([render(), render()]), new AbortController()];
    const waiting = render(pass.signal);
    await eventually(async () => (await log()).length >= 2);
    pass.abort(new Error('the pass has ended'));
    await expect(waiting).rejects.toThrow('the pass has ended');
    await open();
    await running;
    await render();
    expect(await log()).toBe('++--+-');
  });

  it("gives helm's errors in English", async () => {
    const { render, open } = await gatedHelm();
    await open();
    await expect(render(undefined, '/no/such/chart')).rejects.toThrow('path "/no/such/chart" not found');
  });
});
