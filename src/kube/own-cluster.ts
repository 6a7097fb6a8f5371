import { existsSync } from 'node:fs';

import { variable, type Environment } from '../environment.ts';
import { parseContext, type Context } from './context.ts';
import { Kubeconfigs } from './kubeconfig.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The cluster that an agent serves: by its kubeconfig if it has one, or else the one whose pod it runs in. */
export function ownCluster(
  env: Environment,
  cluster: string,
  context: string | undefined,
  account = SERVICE_ACCOUNT,
): Context {
  const kubeconfigs = Kubeconfigs.fromEnvironment(env);
  const host = variable(env, 'KUBERNETES_SERVICE_HOST');
  const { contexts } = kubeconfigs;
  if (contexts.length > 0 || context !== undefined || host === undefined || !existsSync(`${account}/token`)) {
    // Among several contexts the current one could be any cluster, so it is never taken.
    const name = context ?? (contexts.length === 1 ? contexts[0] : undefined) ?? cluster;
    return kubeconfigs.context(name, "Set KUBECONFIG, or name this cluster's context with --context.");
  }
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${variable(env, 'KUBERNETES_SERVICE_PORT') ?? '443'}`;
  const access = {
    cluster: { server, 'certificate-authority': `${account}/ca.crt` },
    user: { tokenFile: `${account}/token` },
  };
  return parseContext(access, "the pod's service account");
}
