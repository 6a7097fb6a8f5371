import { join } from 'node:path';
import { FolderStore } from '../../src/hosts/local/folder-store.ts';
import { recordPass } from '../../src/hub/record-pass.ts';
import { fleetRecord } from '../../src/hub/fleet-record.ts';
import { createHub } from '../../src/hub/hub.ts';
import { envelope, type Job } from '../../src/hub/jobs.ts';
import { rolloutRecord } from '../../src/hub/stages/rollout-record.ts';
import { handleJob } from '../../src/hub/worker.ts';
import { createLogger } from '../../src/log.ts';
import { folderSecrets } from '../../src/secrets/folder-secrets.ts';

// Runs one job of the hub in a cold process, and fails unless it asks for the expected number of passes.
// With `all` for that number, it goes on until the fleet has converged, and makes up each pass's result.

const { env } = process;
const [directory, job, passes] = process.argv.slice(2);
const sent: Job[] = [];
const queue = { send: async (jobs: readonly Job[]) => void sent.push(...jobs) };
const hub = await createHub({
  env,
  queue,
  store: new FolderStore(join(directory, 'store')),
  secrets: folderSecrets(env),
  cacheDir: join(directory, 'cache'),
});
const run = (more: object) =>
  handleJob({ ...envelope('bench'), ...more } as Job, hub, {
    log: createLogger(env, 2),
    signal: new AbortController().signal,
  });
await run(JSON.parse(job));

while (passes === 'all' && sent.splice(0).length > 0) {
  const { commit, clusters, stages } = await fleetRecord(hub.store).read();
  const assignments = new Map((await rolloutRecord(hub.store).read())?.assignments);
  for (const { name, digest } of clusters.filter(({ due }) => due)) {
    const { contents } = assignments.get(name) ?? {};
    const sets = contents ? [{ contents, commit, state: 'converged', soaked: 0 } as const] : [];
    const result = { cluster: name, commit, digest, status: 'converged', items: [] } as const;
    await recordPass(hub.store, { result, sets, sweep: false, began: Date.now() });
  }
  if (stages) await run({ type: 'advance' });
}

const asked = sent.filter(({ type }) => type === 'pass').length;
if (passes !== 'all' && asked !== Number(passes))
  throw new Error(`The job asked for ${asked} passes, not ${passes}.`);
