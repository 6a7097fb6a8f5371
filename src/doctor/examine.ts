import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import pLimit from 'p-limit';
import satisfies from 'semver/functions/satisfies.js';

import manifest from '../../package.json' with { type: 'json' };
import { sortedBy } from '../collections.ts';
import type { Environment } from '../environment.ts';
import {
  chartIdentity,
  sourcesOf,
  type Desired,
  type EncryptedFile,
  type RemoteChart,
} from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import type { NotificationRule } from '../fleet/notifications.ts';
import { Connector } from '../kube/connect.ts';
import type { PluginConsole } from '../kube/exec-plugins.ts';
import { createToolbox, type Toolbox } from '../pass/toolbox.ts';
import { Renderer } from '../preview/renderer.ts';
import { Side } from '../preview/side.ts';
import { folderSecrets } from '../secrets/folder-secrets.ts';
import { failed, failedOr, ok, type Check } from './check.ts';
import { checkCluster } from './clusters.ts';
import { checkForge } from './forge.ts';
import { checkReceivers } from './receivers.ts';
import { checkRegistries, remoteChartsOf } from './registries.ts';
import { checkSops, encryptedFilesOf } from './sops.ts';
import { checkKustomize, checkSources, distinctChecks } from './sources.ts';
import { checkVariables } from './variables.ts';

export interface Examination {
  readonly clusters: readonly Desired[];
  readonly registries: readonly Registry[];
  readonly notifications: readonly NotificationRule[];
  /** The repository's own address, if it has one. */
  readonly origin: string | undefined;
  readonly env: Environment;
  readonly console: PluginConsole;
  readonly signal: AbortSignal;
}

const CLUSTERS_AT_ONCE = 16;
const ORDER: readonly Check['type'][] = [
  'program',
  'variable',
  'cluster',
  'registry',
  'source',
  'sops',
  'forge',
  'notification',
];

/** Tries all that a pass would need from outside. The cache is a new one, since a cached chart needs no login. */
export async function examine(examination: Examination): Promise<Check[]> {
  const { env } = examination;
  const cacheDir = await mkdtemp(join(tmpdir(), 'fermata-doctor-'));
  try {
    return await runChecks(examination, createToolbox({ env, cacheDir, secrets: folderSecrets(env) }));
  } finally {
    await rm(cacheDir, { recursive: true, force: true });
  }
}

async function runChecks(
  { clusters, registries, notifications, origin, env, console, signal }: Examination,
  tools: Toolbox,
): Promise<Check[]> {
  const renderer = new Renderer({ tools, registries, signal });
  const connector = new Connector(env, tools.secrets, console);
  const [charts, files] = [new Map<string, RemoteChart>(), new Map<string, EncryptedFile>()];
  const [ofSources, reached]: [Check[], Desired[]] = [[], []];
  const ofClusters = await pLimit(CLUSTERS_AT_ONCE).map(clusters, async (desired) => {
    signal.throwIfAborted();
    const check = await checkCluster(desired, connector, renderer);
    if (check.status === 'skipped') return check;
    for (const chart of await remoteChartsOf(desired)) charts.set(chartIdentity(chart), chart);
    ofSources.push(...(await checkSources(desired, renderer.means)));
    for (const file of await encryptedFilesOf(new Side(desired, renderer.means))) files.set(file.path, file);
    reached.push(desired);
    return check;
  });

  const { redactor } = renderer;
  const isAllPulled = ofClusters.length > 0 && ofClusters.every(({ status }) => status === 'skipped');
  const others = await Promise.all([
    checkPrograms(tools),
    checkKustomize(reached, tools.kustomize, signal),
    checkSops(
      sortedBy(files.values(), ({ path }) => path),
      tools.sops,
      signal,
    ),
    isAllPulled
      ? []
      : checkRegistries(
          sortedBy(charts.values(), chartIdentity),
          tools,
          { registries, redactor, signal },
          reached.flatMap(({ set }) => sourcesOf(set)),
        ),
    checkForge(env, origin, signal),
    checkReceivers(notifications, tools.secrets),
  ]);
  signal.throwIfAborted();
  return [
    ...checkVariables(env),
    ...ofClusters,
    ...distinctChecks(sortedBy(ofSources, ({ subject }) => subject)),
    ...others.flat(),
  ]
    .sort((left, right) => ORDER.indexOf(left.type) - ORDER.indexOf(right.type))
    .map((check) => ({ ...check, message: redactor.redactQuoted(check.message) }));
}

async function checkPrograms({ helm }: Toolbox): Promise<Check[]> {
  const [{ version }, needed] = [process, manifest.engines.node];
  const node = satisfies(version, needed)
    ? ok(version)
    : failed(`it is ${version}, and Fermata needs ${needed}`, 'Install a newer Node.');
  return [
    { type: 'program', subject: 'node', ...node },
    { type: 'program', subject: 'helm', ...(await helm.ready().then(ok, failedOr('Install Helm.'))) },
  ];
}
