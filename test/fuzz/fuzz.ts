import { inspect, parseArgs } from 'node:util';
import { createDice } from '../soak/dice.ts';
import { runFuzz } from './run-fuzz.ts';
import { TARGETS } from './targets.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: 'string', default: '200' },
    seed: { type: 'string', default: '1' },
    show: { type: 'string' },
  },
});
const [runs, seed] = [Number(values.runs), Number(values.seed)];
if (!(runs > 0) || !Number.isInteger(seed) || positionals.some((name) => !(name in TARGETS))) {
  console.error(
    `Usage: npm run fuzz -- [--runs N] [--seed N] [--show INPUT] [${Object.keys(TARGETS).join('] [')}]`,
  );
  process.exit(2);
}

if (values.show) {
  const input = TARGETS[values.show.split(' ')[0]].make(createDice(values.show));
  console.log(inspect(input, { depth: null, maxStringLength: 20_000 }));
} else {
  const results = await runFuzz(positionals.length > 0 ? positionals : Object.keys(TARGETS), seed, runs);
  for (const [name, { taken, refused, findings }] of Object.entries(results)) {
    for (const { input, failure } of findings) console.log(`--show '${input}': ${failure.slice(0, 1000)}\n`);
    console.log(`${name}: ${taken} taken, ${refused} refused with a clear error, ${findings.length} failed.`);
    if (findings.length > 0) process.exitCode = 1;
  }
}
