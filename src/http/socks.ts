import type { buildConnector } from 'undici';

import { bareHost, portOf } from './proxy.ts';

/** Connects to `origin` through a SOCKS5 proxy. undici's own agent is experimental, and prints a warning. */
export function throughSocks(
  proxy: URL,
  origin: URL,
  startTls: buildConnector.connector,
  timeout: number,
): buildConnector.connector {
  const [userId, password] = [proxy.username, proxy.password].map(decodeURIComponent);
  const tunnel = {
    command: 'connect',
    proxy: { type: 5, host: bareHost(proxy), port: portOf(proxy), userId, password },
    destination: { host: bareHost(origin), port: portOf(origin) },
    timeout,
  } as const;
  return (options, done) => {
    import('socks')
      .then(({ default: { SocksClient } }) => SocksClient.createConnection(tunnel))
      .then(
        ({ socket }) =>
          origin.protocol === 'https:'
            ? startTls({ ...options, httpSocket: socket }, done)
            : done(null, socket),
        // Only the message is kept, since the error holds the proxy's password.
        (error: unknown) => done(new Error((error as Error).message), null),
      );
  };
}
