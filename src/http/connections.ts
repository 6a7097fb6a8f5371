import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { setFlagsFromString } from 'node:v8';

import { Agent, buildConnector, Pool, ProxyAgent, type Dispatcher } from 'undici';

import { lazy } from '../collections.ts';
import type { Environment } from '../environment.ts';
import { NoAnswer } from './no-answer.ts';
import { throughSocks } from './socks.ts';
import { secureContextFor, type Trust } from './trust.ts';

// undici's parser is WebAssembly. V8 would optimise it in the background, which costs each process 0.2 s and 35 MB
// and wins nothing back on answers of this size.
setFlagsFromString('--liftoff-only');

export interface ConnectionSettings extends Trust {
  /** The name that the server's certificate must have, if it is not the address's. */
  readonly serverName?: string | undefined;
  readonly skipVerify?: boolean | undefined;
  /** To open a connection. A proxy gets as long again for its tunnel. */
  readonly connectMs?: number | undefined;
  /** To one origin. */
  readonly mostConnections?: number | undefined;
}

const CONNECT_MS = 10_000;
/** Longer than the pauses of a wait, and shorter than the minute after which load balancers drop a connection. */
const KEEP_IDLE_MS = 30_000;

/** Kept-alive connections to any origin, each by the way that `proxyOf` gives. Idle ones hold no process open. */
export function openConnections(
  env: Environment,
  settings: ConnectionSettings,
  proxyOf: (origin: URL) => URL | undefined,
): Dispatcher {
  const { connectMs: timeout = CONNECT_MS } = settings;
  const tls = lazy(() => tlsOptions(settings, env));
  const pool = { keepAliveTimeout: KEEP_IDLE_MS, connections: settings.mostConnections };
  return new Agent({
    factory: (address) => {
      const origin = new URL(address);
      const connect = { timeout, ...(origin.protocol === 'https:' && tls()) };
      const proxy = proxyOf(origin);
      if (!proxy) return new Pool(origin, { ...pool, connect });
      if (proxy.protocol.startsWith('socks'))
        return new Pool(origin, {
          ...pool,
          connect: throughSocks(proxy, origin, buildConnector(connect), timeout),
        });
      // As in Go, the authorities that are trusted for a server may also vouch for the proxy to it.
      const trust = { alsoCa: settings.onlyCa ?? settings.alsoCa };
      const toProxy = buildConnector({ timeout, ...(proxy.protocol === 'https:' && tlsOptions(trust, env)) });
      return new ProxyAgent({
        ...pool,
        uri: proxy.href,
        proxyTunnel: false,
        requestTls: connect,
        proxyTls: { timeout },
        clientFactory: (to) =>
          new Pool(to, {
            headersTimeout: timeout,
            // undici would give TLS the proxy's host as a name, even if it is an address.
            connect: (options, done) =>
              toProxy({ ...options, servername: undefined }, (error, socket) =>
                error ? done(NoAnswer.ofProxy(error, proxy), null) : done(null, socket),
              ),
          }),
      });
    },
  });
}

function tlsOptions(settings: ConnectionSettings, env: Environment): ConnectionOptions {
  const { serverName, skipVerify } = settings;
  return {
    secureContext: secureContextFor(settings, env),
    ...(skipVerify && { rejectUnauthorized: false }),
    ...(serverName && { checkServerIdentity: (_, peer) => checkServerIdentity(serverName, peer) }),
    // TLS itself may not name an address.
    ...(serverName && isIP(serverName) === 0 && { servername: serverName }),
  };
}
