import { expect, test } from 'vitest';
import type { PassResult, State } from '../../src/decide/outcome.ts';
import { passLines } from '../../src/report/pass-text.ts';
import { painter } from '../../src/report/terminal.ts';

const result = (status: PassResult['status'], ...states: State[]): PassResult => ({
  cluster: 'edge',
  commit: 'd9da245'.padEnd(40, '0'),
  status,
  items: states.map((state) => ({ id: `shop/${state}`, state })),
});
const lines = (results: PassResult[], dryRun = false) => passLines(results, dryRun, painter(false));

test.each<[string, PassResult, boolean]>([
  ['edge converged at d9da245: 1 unchanged', result('converged', 'ready'), false],
  ['edge checked at d9da245: 1 unchanged', result('converged', 'ready'), true],
  ['edge converged, with drift, at d9da245: 1 drifted', result('converged', 'drifted'), false],
  ['edge checked, with drift, at d9da245: 1 drifted', result('converged', 'drifted'), true],
  ['edge not converged at d9da245: 1 failed, 1 drifted', result('unconverged', 'failed', 'drifted'), false],
])('a cluster is headed "%s"', (heading, pass, dryRun) => {
  expect(lines([pass], dryRun)[0]).toBe(heading);
});

test.each<[string, PassResult]>([
  ['2 of 2 clusters converged.', result('converged', 'ready')],
  ['2 of 2 clusters converged, 1 with drift.', result('converged', 'drifted')],
  ['1 of 2 clusters converged.', result('unconverged', 'failed', 'drifted')],
])('a fleet is summed up as "%s"', (summary, other) => {
  expect(lines([result('converged', 'ready'), other]).at(-1)).toBe(summary);
});
