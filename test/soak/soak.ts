import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import * as z from 'zod';
import { startFlux } from '../e2e/flux/controllers.ts';
import { startTestbed } from '../testbed/testbed.ts';
import { runCampaign, total, type Failure, type Tally } from './campaign.ts';
import { SETUPS, STAGES } from './setups.ts';

const text = { type: 'string' } as const;
const positive = z.coerce.number().int().positive();
const { dist, ...options } = z
  .object({
    faults: positive.default(300),
    seed: positive.default(1 + Math.floor(Math.random() * 1e6)),
    fleets: positive.default(8),
    dist: z.string().default('dist'),
  })
  .parse(parseArgs({ options: { faults: text, seed: text, fleets: text, dist: text } }).values);

function onFailure({ seed, problems, journal }: Failure) {
  const path = join(mkdtempSync(join(tmpdir(), 'fermata-journal-')), `seed-${seed}.log`);
  writeFileSync(path, `${journal.join('\n')}\n`);
  console.log([`\nThe fleet of seed ${seed} failed. Its journal is ${path}`, ...problems].join('\n  '));
}

function onRound({ rounds, faults }: Tally) {
  console.log(`Round ${rounds} ended after ${seconds()} s; ${total(faults)} faults so far.`);
}

function print(title: string, counts: Record<string, number>) {
  console.log(`\n${total(counts)} ${title}`);
  for (const name of Object.keys(counts).sort()) console.log(`${String(counts[name]).padStart(6)}  ${name}`);
}

console.log(
  `Seed ${options.seed}: ${options.fleets} fleets at a time, until ${options.faults} faults have hit.`,
);
const began = Date.now();
const seconds = () => Math.round((Date.now() - began) / 1000);
const testbed = await startTestbed();
try {
  const clusters = await Promise.all(STAGES.map(testbed.startCluster));
  const stops = await Promise.all(clusters.map((cluster) => startFlux(cluster)));
  const { faults, edits, setups, rounds, failures } = await runCampaign({
    ...options,
    clusters,
    setups: SETUPS,
    onRound,
    onFailure,
    dist: resolve(dist),
  });
  await Promise.all(stops.map((stop) => stop()));
  print('edits', edits);
  print('faults, by setup', setups);
  print('faults', faults);
  console.log(`\n${rounds} rounds in ${seconds()} s; ${failures.length} failed.`);
  if (failures.length > 0) process.exitCode = 1;
} finally {
  await testbed.stop();
}
