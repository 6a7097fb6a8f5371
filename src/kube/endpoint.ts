import { readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';

// The package's index would also load its clients for exec, copy and port forwarding.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

import { FermataError, hasCode, messageOf } from '../errors.ts';
import { textAt, toJson, type JsonObject } from '../json.ts';
import { quoted } from '../redactor.ts';

/** How to reach one cluster, from this process and from helm. */
export interface Endpoint {
  readonly server: string;
  /** TLS settings and a current credential. */
  options(): Promise<RequestOptions & { agent: Agent }>;
  /** For helm: files that the user already has, or a kubeconfig that exists only in memory. */
  kubeconfig(): Promise<{ readonly path: string; readonly context: string } | { readonly text: string }>;
}

export interface SingleContext {
  readonly cluster: JsonObject;
  readonly user: JsonObject;
}

function kubeconfigText({ cluster, user }: SingleContext): string {
  const name = 'fermata';
  return toJson({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}

/** `current` is asked before each use, so that it can hand out a fresh token. */
export function endpointOf(
  server: string,
  current: () => Promise<SingleContext>,
  files?: { path: string; context: string },
): Endpoint {
  // One KubeConfig for the endpoint's life, because it caches what an exec plugin returns.
  const config = new KubeConfig();
  return {
    server,
    kubeconfig: async () => files ?? { text: kubeconfigText(await current()) },
    options: async () => {
      try {
        const { cluster, user } = await current();
        const tokenFile = textAt(user, 'tokenFile');
        const token = tokenFile ? readFileSync(tokenFile, 'utf8').trim() : user.token;
        // The library takes plain HTTP only with this setting, which then has nothing to skip.
        const plain = server.startsWith('http:') ? { 'insecure-skip-tls-verify': true } : {};
        config.loadFromString(
          kubeconfigText({ cluster: { ...cluster, ...plain }, user: { ...user, token } }),
        );
        const options: RequestOptions = {};
        await config.applyToHTTPSOptions(options);
        return options as RequestOptions & { agent: Agent };
      } catch (cause) {
        if (hasCode(cause, 'connection')) throw cause;
        // A plugin's output may hold its token, and a JSON error would quote it.
        const why =
          cause instanceof SyntaxError
            ? 'its exec plugin printed no credential'
            : quoted(messageOf(cause).trim());
        throw new FermataError('connection', `cannot log in to ${server}: ${why}`, {
          hint: 'Check that kubectl works with this kubeconfig.',
        });
      }
    },
  };
}
