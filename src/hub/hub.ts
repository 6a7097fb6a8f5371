import { join } from 'node:path';

import { remember } from '../collections.ts';
import type { PassResult } from '../decide/outcome.ts';
import type { Environment } from '../environment.ts';
import type { Fleet } from '../fleet/load-fleet.ts';
import type { Forge } from '../forges/forge.ts';
import { openForge } from '../forges/open-forge.ts';
import { openRepository } from '../git/open-repository.ts';
import type { Repository } from '../git/repository.ts';
import { Http } from '../http/http.ts';
import { Connector } from '../kube/connect.ts';
import { consoleInLog } from '../kube/exec-plugins.ts';
import { Commits, type Commit } from '../lineage/commits.ts';
import { Past } from '../lineage/past.ts';
import type { Logger } from '../log.ts';
import type { PassRequest } from '../pass/run-pass.ts';
import { createToolbox, type Toolbox } from '../pass/toolbox.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { FleetReader } from './fleet-reader.ts';
import type { Queue, Store } from './ports.ts';
import { readSettings, type HubSettings } from './settings.ts';

/** What a host provides. */
export interface HubHost {
  readonly env: Environment;
  readonly queue: Queue;
  readonly store: Store;
  readonly secrets: NamedSecrets;
  /** For git mirrors and charts. It may be emptied whenever no job runs. */
  readonly cacheDir: string;
}

/** What jobs work with. It lasts as long as the process, and holds only caches. */
export interface Hub extends Pick<HubHost, 'queue' | 'store'> {
  readonly settings: HubSettings;
  readonly repository: Repository;
  readonly commits: Commits;
  /** Always asks the server, so the answer is never older than the call. */
  head(): Promise<Commit>;
  /** The history behind a valid commit. It is kept for as long as `commits` keeps that fleet. */
  pastOf(commit: string, fleet: Fleet): Promise<Past>;
  readonly tools: Toolbox;
  readonly reader: FleetReader;
  /** For the receivers of notifications. */
  readonly http: Http;
  /** Absent without credentials, and then the hub reports to its log only. */
  readonly forge: Forge | undefined;
  /** A new one for each pass, which reads the kubeconfig as it is then. */
  connector(log: Logger, signal: AbortSignal): Connector;
}

/** What is particular to one run of one job. */
export interface Invocation {
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly deadline?: PassRequest['deadline'];
  /** For a host that keeps metrics. */
  readonly onPass?: (result: PassResult) => void;
}

export async function createHub({ env, queue, store, secrets, cacheDir }: HubHost): Promise<Hub> {
  const settings = readSettings(env);
  const forge = openForge(env, settings);
  const token = async (): Promise<string | undefined> => forge?.token();
  const repository = await openRepository({
    address: settings.repoUrl,
    root: settings.repoPath,
    directory: join(cacheDir, 'git'),
    token,
    env,
  });
  const commits = new Commits(repository);
  const pasts = new WeakMap<Fleet, Promise<Past>>();
  return {
    settings,
    queue,
    store,
    repository,
    forge,
    commits,
    head: () => commits.at(`refs/heads/${settings.branch}`),
    pastOf: (commit, fleet) => remember(pasts, fleet, () => Past.of(repository, commits, commit, fleet)),
    tools: createToolbox({ env, secrets, cacheDir }),
    reader: new FleetReader(store),
    http: new Http(env),
    connector: (log, signal) => new Connector(env, secrets, consoleInLog(log, signal)),
  };
}
