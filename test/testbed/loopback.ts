import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface Listener {
  port: number;
  /** Stops listening and cuts every open connection. */
  close(): Promise<void>;
}

/** Makes `server` listen on a loopback port that the system picks. */
export async function listenOnLoopback(server: Server): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}

/** Serves a stand-in's API to other processes. Of a request's headers, it gets only the login. */
export async function serveOnLoopback(handle: (request: Request) => Promise<Response>) {
  const server = createHttpServer(async (incoming, outgoing) => {
    const body = await buffer(incoming);
    const response = await handle(
      new Request(`http://127.0.0.1${incoming.url}`, {
        method: incoming.method,
        headers: { authorization: incoming.headers.authorization ?? '' },
        body: body.length > 0 ? body : undefined,
      }),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  });
  const { port, close } = await listenOnLoopback(server);
  return { url: `http://127.0.0.1:${port}`, close };
}

/** Calls `start` with a free port, and again with another if someone else took that one first. */
export async function withFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const probe = await listenOnLoopback(createServer());
    await probe.close();
    try {
      return await start(probe.port);
    } catch (error) {
      if (attempt === 5 || !/address already in use/i.test(String(error))) throw error;
    }
  }
}
