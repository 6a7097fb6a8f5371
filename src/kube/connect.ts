import { lazy } from '../collections.ts';
import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import type { Connection } from '../fleet/documents.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { KubeClient } from './client.ts';
import type { Context } from './context.ts';
import { endpointOf, type Endpoint } from './endpoint.ts';
import { ExecPlugins, type PluginConsole } from './exec-plugins.ts';
import { Kubeconfigs } from './kubeconfig.ts';
import { Transport } from './transport.ts';

export interface Target {
  readonly cluster: string;
  readonly connection: Connection;
}

/** Opens clusters by their `connection`. */
export class Connector {
  readonly #env: Environment;
  readonly #secrets: NamedSecrets;
  readonly #plugins: ExecPlugins;
  readonly #kubeconfigs: () => Kubeconfigs;

  constructor(env: Environment, secrets: NamedSecrets, console: PluginConsole) {
    this.#plugins = new ExecPlugins(env, console);
    this.#env = env;
    this.#secrets = secrets;
    this.#kubeconfigs = lazy(() => Kubeconfigs.fromEnvironment(env));
  }

  /** Runs `use` with a client, and closes its connections after. */
  async using<T>(target: Target, use: (kube: KubeClient) => Promise<T>): Promise<T> {
    const open = async (endpoint: Endpoint): Promise<T> => {
      const transport = new Transport(endpoint, this.#env);
      try {
        return await use(new KubeClient(transport));
      } finally {
        transport.close();
      }
    };
    const { eks } = target.connection;
    // Only a fleet that uses EKS waits for the AWS SDK to load.
    if (eks) return (await import('./eks.ts')).usingEks(eks, this.#env, open);
    return open(endpointOf(await this.#context(target), this.#plugins));
  }

  async #context({ cluster, connection }: Target): Promise<Context> {
    if (connection.agent && !this.#kubeconfigs().contexts.includes(cluster)) {
      throw new FermataError(
        'pull-mode',
        'it is in pull mode, and the kubeconfig has no context of its name',
        {
          hint: 'Use fermata status --hub URL or fermata history --hub URL to see it, and suspend: true in git to hold a release.',
        },
      );
    }
    if (connection.secret === undefined) return this.#kubeconfigs().context(connection.context ?? cluster);
    const own = Kubeconfigs.fromText(
      await this.#secrets.read(connection.secret),
      `the secret ${connection.secret}`,
    );
    return own.context(own.defaultContext(cluster));
  }
}
