import { cpus, loadavg, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { markdownTable } from 'markdown-table';
import { coldStart } from './cold-start.ts';
import { tenTimesTheClusters, tenTimesTheObjects } from './growth.ts';
import { hubJobs } from './hub-jobs.ts';
import { webhookToConverged } from './latency.ts';
import type { Finding, Part } from './measure.ts';
import { fleetPage } from './page.ts';
import { besideHelmfile, tenTimesTheReleases } from './passes.ts';
import { besidePeers } from './peers/beside-peers.ts';

const PARTS: Record<string, Part> = {
  peers: besidePeers,
  helmfile: besideHelmfile,
  scale: tenTimesTheReleases,
  objects: tenTimesTheObjects,
  clusters: tenTimesTheClusters,
  jobs: hubJobs,
  'cold-start': coldStart,
  latency: webhookToConverged,
  page: fleetPage,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    dist: { type: 'string', default: 'dist' },
    peers: { type: 'string' },
  },
});
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1 || positionals.some((name) => !(name in PARTS))) {
  console.error(`Usage: npm run bench -- [--rounds N] [--peers FOLDER] [${Object.keys(PARTS).join('] [')}]`);
  process.exit(2);
}

const machine = `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}, load ${loadavg()[0].toFixed(1)} at the start`;
const findings: Finding[] = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  findings.push(
    ...(await PARTS[name]({
      dist: resolve(values.dist),
      rounds,
      peers: values.peers && resolve(values.peers),
    })),
  );
}
const rows = findings.map(({ work, measured, target, holds }) => [
  work,
  measured,
  target,
  holds === undefined ? '' : holds ? 'yes' : 'no',
]);
console.log(
  `${markdownTable([['Work', 'Measured', 'Target', 'Holds'], ...rows])}\n\nMedians of ${rounds} rounds or more on ${machine}.`,
);
