import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { startApiProxy } from '../../testbed/api-proxy.ts';
import { forgetFleet } from '../../testbed/forget-fleet.ts';
import { kubeconfigOf } from '../../testbed/kubeconfig.ts';
import { one, two } from '../../testbed/shared-clusters.ts';
import type { Ran } from '../harness/command.ts';
import * as k from '../harness/objects.ts';
import {
  AGENT_TOKEN,
  createWorld,
  decodeLedger,
  document,
  documents,
  type FleetState,
} from '../harness/world.ts';

export const STATUS_TOKEN = 'a-status-token';
export const stage = (name: string, rules: object = {}) => ({
  name,
  clusterSelector: { matchLabels: { env: name } },
  ...rules,
});

export interface StagedState extends FleetState {
  canary?: object;
  prod?: object;
  /** In place of `canary` and `prod`. */
  stages?: object[];
  two?: object;
}

export type StagedWorld = Awaited<ReturnType<typeof stagedWorld>>;
type Name = 'one' | 'two';

/** A fleet of two stages: the cluster `one` is the canary, and `two` is prod. */
export async function stagedWorld(pull: Name[] = [], options: { helmMayWrite?: boolean } = {}) {
  const w = await createWorld('push', options);
  const prod = await startApiProxy(two);
  onTestFinished(() => prod.close().then(() => forgetFleet(two, w.ns)));
  await writeFile(join(w.directory, 'kubeconfig'), kubeconfigOf({ one: w.proxy, two: prod }));
  const clusters = { one, two };
  const connectionOf = (name: Name) =>
    pull.includes(name) && {
      connection: {
        agent: {
          tokenSha256: createHash('sha256')
            .update(AGENT_TOKEN + name)
            .digest('hex'),
        },
      },
    };

  const commit = (state: StagedState) =>
    w.commit({
      labels: { env: 'canary' },
      ...state,
      cluster: { ...connectionOf('one'), ...state.cluster },
      fleet: {
        rollout: { stages: state.stages ?? [stage('canary', state.canary), stage('prod', state.prod)] },
        ...state.fleet,
      },
      files: {
        'clusters/two.yaml': documents(
          document(
            'Cluster',
            { name: 'two', labels: { env: 'prod' } },
            { ...connectionOf('two'), ...state.two },
          ),
        ),
        ...state.files,
      },
    });
  const resultOf = (ran: Ran) => ({
    code: ran.code,
    output: ran.stdout + ran.stderr,
    stage: (name: string) => ran.json.stages.find((found: any) => found.name === name),
    cluster: (name: Name) => ran.json.clusters.find((found: any) => found.cluster === name),
  });
  const run = async (...args: string[]) =>
    resultOf(await w.start([...args, '--output', 'json'], { FERMATA_STATUS_TOKEN: STATUS_TOKEN }).done);

  return {
    ...w,
    prod,
    commit,
    run,
    /** Commits, if given a state, and applies. */
    async apply(state?: StagedState, ...flags: string[]) {
      if (state) await commit(state);
      return run('apply', ...flags);
    },
    /** One release, with a ConfigMap that holds `value`. */
    app: (value: string, objects: object[] = [], more: object = {}) => ({
      releases: [w.release('app', [k.configMap('app', { value }), ...objects], more)],
    }),
    /** What that ConfigMap holds on the canary, and on prod. */
    values: () =>
      Promise.all(
        [one, two].map(async (cluster) => (await cluster.get('ConfigMap', w.ns, 'app'))?.data.value),
      ),
    prodWrites: () =>
      prod
        .writes()
        .filter(({ path }) => !path.includes('/fermata-system'))
        .map(({ method, path }) => `${method} ${path}`),
    prodRevisions: async () => (await two.helmHistory(w.ns, 'app')).length,
    /** As if a cluster had been on its set for two more hours. */
    async age(name: Name = 'one') {
      const ledger = decodeLedger(await clusters[name].get('Secret', 'fermata-system', `ledger-${w.ns}`));
      ledger.sets[0].since -= 2 * 3_600_000;
      const data = { ledger: gzipSync(JSON.stringify(ledger)).toString('base64') };
      await clusters[name].patch('Secret', 'fermata-system', `ledger-${w.ns}`, { data });
    },
    serve: (more = {}) => w.serve({ FERMATA_STATUS_TOKEN: STATUS_TOKEN, ...more }),
    agent: (url: string, name: Name, ...flags: string[]) =>
      w.start(['agent', '--hub', url, '--cluster', name, ...flags], {
        FERMATA_AGENT_TOKEN: AGENT_TOKEN + name,
      }),
  };
}

/** Three ways for a commit to fail on the canary: objects to add to the release, and its policy. */
export const FAILURES: [string, object[], object][] = [
  ['a wait', [k.deployment('web', { image: 'crash' })], { timeout: '2s' }],
  ['a test hook', [k.hook(k.job('smoke', 'crash'), 'test')], { test: true }],
  ['a blocked check', [k.service('web', { type: 'Sideways' })], {}],
];
