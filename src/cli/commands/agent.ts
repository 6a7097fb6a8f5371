import { passAndReport, runAgent } from '../../agent/agent.ts';
import { HubClient } from '../../agent/hub-client.ts';
import { HubSource } from '../../agent/hub-source.ts';
import { FermataError } from '../../errors.ts';
import { plainName } from '../../fleet/fields.ts';
import { Http } from '../../http/http.ts';
import { durationVariable, required } from '../../hub/settings.ts';
import { endpointOf } from '../../kube/endpoint.ts';
import { consoleInLog, ExecPlugins } from '../../kube/exec-plugins.ts';
import { ownCluster } from '../../kube/own-cluster.ts';
import { Transport } from '../../kube/transport.ts';
import { createLogger } from '../../log.ts';
import { EXIT, type ExitCode, type Host, type Output } from '../console.ts';
import { runWithProgress } from '../progress.ts';
import { Screen } from '../screen.ts';
import { cacheDirOf, toolsFor } from '../tools.ts';
import { reportPasses } from './apply.ts';

export interface AgentOptions {
  readonly hub: string;
  readonly cluster: string;
  readonly context?: string;
  readonly once?: boolean;
  readonly sweep: boolean;
  readonly interval: number;
  readonly output: Output;
}

export async function agent(options: AgentOptions, host: Host): Promise<ExitCode> {
  const { env, signal } = host;
  const { cluster } = options;
  if (!plainName.safeParse(cluster).success)
    throw new FermataError('usage', `${cluster} is not the name of a cluster`);
  const token = required(env, 'FERMATA_AGENT_TOKEN', 'Make one with fermata token.').trim();
  const client = new HubClient(options.hub, token, new Http(env), signal);
  const cacheDir = cacheDirOf(env);
  const [screen, log] = [new Screen(host), createLogger(env, 2).child({ cluster })];
  const plugins = new ExecPlugins(env, options.once ? screen : consoleInLog(log, signal));
  const endpoint = endpointOf(ownCluster(env, cluster, options.context), plugins);
  const self = {
    client,
    signal,
    source: new HubSource(client, cluster, cacheDir),
    tools: toolsFor(env, cacheDir),
    connect: () => new Transport(endpoint, env),
    pace: { poll: options.interval, sweep: durationVariable(env, 'FERMATA_SWEEP_INTERVAL', '10m') },
  };
  if (!options.once) {
    await runAgent(self, options.sweep, log);
    return EXIT.done;
  }

  const { index } = await self.source.index();
  let delivered = Promise.resolve();
  const results = await runWithProgress(
    host,
    screen,
    [
      {
        cluster,
        run: async (onEvent) => {
          const pass = await passAndReport(self, index, options.sweep, onEvent);
          ({ delivered } = pass);
          return pass.result;
        },
      },
    ],
    false,
  );
  const exitCode = reportPasses({ results, problems: [] }, results[0]?.commit, options, host);
  await delivered;
  return exitCode;
}
