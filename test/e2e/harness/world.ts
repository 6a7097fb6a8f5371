import { createHash, randomBytes } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { startApiProxy } from '../../testbed/api-proxy.ts';
import { forgetFleet } from '../../testbed/forget-fleet.ts';
import { createRepo, type Files } from '../../testbed/git-repo.ts';
import { kubeconfigOf } from '../../testbed/kubeconfig.ts';
import { THRIFTY_GO } from '../../testbed/sandbox.ts';
import { one } from '../../testbed/shared-clusters.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { startFermata, type Env, type Ran, type Running } from './command.ts';
import { documents } from './documents.ts';
import { startHub, type TestHub } from './hub.ts';

/** How a commit reaches the cluster: by `fermata apply`, or through a hub with no credentials and an agent. */
export type Mode = 'push' | 'pull';
export const MODES: Mode[] = ['push', 'pull'];

/** The whole of a repository. What a commit leaves out of this is gone. */
export interface FleetState {
  /** Specs by name. They select every cluster unless they say otherwise. */
  profiles?: Record<string, object>;
  /** Short for one profile, `main`. */
  releases?: object[];
  config?: object[];
  /** Manifests by path under `config/`, without `.yaml`. */
  manifests?: Record<string, object[]>;
  labels?: object;
  cluster?: object;
  fleet?: object;
  files?: Files;
}

/** Renders the value `objects`: maps or text, with templates inside them. */
const RAW_CHART: Files = {
  'charts/raw/Chart.yaml': 'apiVersion: v2\nname: raw\nversion: 1.0.0\n',
  'charts/raw/templates/objects.yaml': `{{- range .Values.objects }}
---
{{ tpl (kindIs "string" . | ternary . (toYaml .)) $ }}
{{- end }}
`,
};

export const AGENT_TOKEN = 'an-agent-token';
export { documents };
export const document = (kind: string, metadata: object, spec: object) => ({
  apiVersion: 'fermata/v1',
  kind,
  metadata,
  spec,
});

export type World = Awaited<ReturnType<typeof createWorld>>;

/**
 * A fleet of its own on the shared cluster `one`, reached through a recording proxy. The fleet and its
 * namespace share a unique name.
 */
export async function createWorld(mode: Mode = 'push', options: { helmMayWrite?: boolean } = {}) {
  const ns = `t${randomBytes(4).toString('hex')}`;
  const directory = await mkdtemp(join(tmpdir(), 'fermata-e2e-'));
  const [repo, proxy, tools] = await Promise.all([
    createRepo(join(directory, 'repo')),
    startApiProxy(one),
    ensureTools(['helm', 'sops']),
  ]);
  const helmLog = join(directory, 'helm.log');
  await writeFile(helmLog, '');
  const helmLines = async () => (await readFile(helmLog, 'utf8')).split('\n').filter(Boolean);
  let helmLinesSeen = 0;

  // In every test, Helm only renders.
  const helmWrites: string[] = [];
  proxy.intercept(({ userAgent, method, path }) => {
    if (userAgent !== 'fermata' && method !== 'GET') helmWrites.push(`${method} ${path}`);
    return undefined;
  });
  onTestFinished(async () => {
    await proxy.close();
    await forgetFleet(one, ns);
    const renders = /^\d+ (version|template|package|(install|upgrade) .*--dry-run=server) /;
    const others = (await helmLines()).filter((line) => !renders.test(line));
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
    if (!options.helmMayWrite) expect([...others, ...helmWrites]).toEqual([]);
  });
  await writeFile(
    join(directory, 'helm'),
    `#!/bin/sh\necho "$$ $*" >> '${helmLog}'\nexec '${tools.helm}' "$@"\n`,
    { mode: 0o755 },
  );
  await writeFile(join(directory, 'kubeconfig'), kubeconfigOf({ one: proxy }));
  const env: Env = {
    ...THRIFTY_GO,
    PATH: process.env.PATH,
    HOME: directory,
    TMPDIR: directory,
    USER: 'on-call',
    KUBECONFIG: join(directory, 'kubeconfig'),
    FERMATA_HELM: join(directory, 'helm'),
    FERMATA_SOPS: tools.sops,
    FERMATA_SECRETS_DIR: join(directory, 'secrets'),
  };
  const start = (args: string[], more: Env = {}) => startFermata(args, { ...env, ...more }, repo.dir);
  const fermata = (...args: string[]) => start(args).done;
  let hub: TestHub | undefined;

  async function commit(state: FleetState) {
    const { releases, config, manifests = {}, labels = {}, fleet = {}, files } = state;
    const profiles = Object.entries({
      ...((releases ?? config) && { main: { releases, config } }),
      ...state.profiles,
    });
    const agent = { tokenSha256: createHash('sha256').update(AGENT_TOKEN).digest('hex') };
    const cluster = { ...(mode === 'pull' && { connection: { agent } }), ...state.cluster };
    await repo.write({ profiles: null, config: null, clusters: null, values: null, charts: null });
    return repo.commit({
      'fermata.yaml': documents(document('Fleet', { name: ns }, fleet)),
      'clusters/one.yaml': documents(document('Cluster', { name: 'one', labels }, cluster)),
      ...Object.fromEntries(
        profiles.map(([name, spec]) => [
          `profiles/${name}.yaml`,
          documents(document('Profile', { name }, { clusterSelector: {}, ...spec })),
        ]),
      ),
      ...Object.fromEntries(
        Object.entries(manifests).map(([path, objects]) => [`config/${path}.yaml`, documents(...objects)]),
      ),
      ...RAW_CHART,
      ...files,
    });
  }

  /** The hub, which in pull mode has no kubeconfig. */
  async function serve(more: Env = {}) {
    return (hub ??= await startHub(repo, directory, {
      ...env,
      ...(mode === 'pull' && { KUBECONFIG: undefined }),
      ...more,
    }));
  }

  /** Starts one pass at the newest commit, in this world's mode. */
  async function begin(command: 'apply' | 'sweep' = 'apply', ...flags: string[]): Promise<Running> {
    if (mode === 'push') return start([command, '--output', 'json', ...flags]);
    if (hub) await hub.push();
    const agent = ['agent', '--hub', (await serve()).url, '--cluster', 'one', '--once', '--output', 'json'];
    return start([...agent, ...(command === 'apply' ? ['--no-sweep'] : []), ...flags], {
      FERMATA_AGENT_TOKEN: AGENT_TOKEN,
    });
  }

  /** A command's result for the cluster. `item` finds a release by its name, or a config entry by its file. */
  function resultOf(ran: Ran) {
    const cluster = ran.json.clusters?.[0];
    const item = (name: string) =>
      cluster.items.find(
        ({ id }: any) => [name, `${ns}/${name}`].includes(id) || id.startsWith(`config:config/${name}.yaml`),
      );
    return { ...cluster, code: ran.code, output: ran.stdout + ran.stderr, item };
  }
  const pass = async (command: 'apply' | 'sweep', ...flags: string[]) =>
    resultOf(await (await begin(command, ...flags)).done);

  /** Commits, if given a state, and runs a pass. */
  async function apply(state?: FleetState, ...flags: string[]) {
    if (state) await commit(state);
    return pass('apply', ...flags);
  }

  return {
    ns,
    mode,
    directory,
    repo,
    proxy,
    env,
    start,
    fermata,
    commit,
    serve,
    begin,
    resultOf,
    apply,
    sweep: (...flags: string[]) => pass('sweep', ...flags),
    status: async () => resultOf(await fermata('status', '--output', 'json')),
    /** `apply`, which must leave the cluster converged. */
    async converge(state?: FleetState, ...flags: string[]) {
      const result = await apply(state, ...flags);
      expect(result.code, result.output).toBe(0);
      return result;
    },

    /** A release of the raw chart in the world's namespace. */
    release: (name: string, objects: (object | string)[] = [], more: any = {}) => ({
      name,
      namespace: ns,
      chart: { path: 'charts/raw' },
      timeout: '60s',
      ...more,
      values: { objects, ...more.values },
    }),
    /** A config entry for `manifests[name]`. */
    entry: (name: string, more: object = {}) => ({ path: `config/${name}.yaml`, namespace: ns, ...more }),

    get: (kind: string, name: string) => one.get(kind, ns, name),
    /** Creates the namespace, and objects in it that Fermata does not know. */
    async plant(...objects: any[]) {
      await one.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: ns } });
      if (objects.length > 0)
        await one.kubectl(['apply', '--namespace', ns, '--filename', '-'], { input: documents(...objects) });
    },
    /** The UIDs of objects such as `Deployment/web`, which must exist. */
    uids: (...names: string[]) =>
      Promise.all(
        names.map(async (name) => {
          const found = await one.get(name.split('/')[0], ns, name.split('/')[1]);
          expect(found?.metadata.deletionTimestamp ?? found?.kind, name).toBe(name.split(/[./]/)[0]);
          return found.metadata.uid as string;
        }),
      ),
    /** The status of each revision of a release. */
    revisions: async (name: string) => (await one.helmHistory(ns, name)).map(({ status }) => status),
    ledger: async () => decodeLedger(await one.get('Secret', 'fermata-system', `ledger-${ns}`)),
    async editLedger(edit: (ledger: any) => unknown) {
      const ledger = decodeLedger(await one.get('Secret', 'fermata-system', `ledger-${ns}`));
      edit(ledger);
      const data = { ledger: gzipSync(JSON.stringify(ledger)).toString('base64') };
      await one.patch('Secret', 'fermata-system', `ledger-${ns}`, { data });
    },
    /** As if the 20 seconds had passed after its holder died. */
    expireLease: () =>
      one.patch('Lease', 'fermata-system', `lock-${ns}`, {
        spec: { renewTime: '2020-01-01T00:00:00.000000Z' },
      }),

    /** Each helm process since the last call, as its id and its arguments. */
    async helmRuns() {
      const lines = (await helmLines()).slice(helmLinesSeen);
      helmLinesSeen += lines.length;
      return lines.map((line) => ({
        pid: Number.parseInt(line),
        line,
        command: line.split(' ')[1],
        release: / -- (\S+)/.exec(line)?.[1],
      }));
    },
    /** The writes that reached the cluster, Fermata's own records aside. */
    writes: () =>
      proxy
        .writes()
        .filter(({ path }) => !path.includes('/fermata-system'))
        .map(({ method, path }) => `${method} ${path}`),
  };
}

export function decodeLedger(secret: any) {
  return JSON.parse(gunzipSync(Buffer.from(secret.data.ledger, 'base64')).toString());
}
