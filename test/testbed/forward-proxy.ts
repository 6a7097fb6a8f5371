import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer as createTcpServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { listenOnLoopback } from './loopback.ts';

export interface ProxyOptions {
  scheme?: 'http' | 'https' | 'socks5';
  /** `user:password`, which it then demands. */
  login?: string;
  /** For `https`. */
  tls?: { cert: string; key: string };
  /** Answers every request with this. */
  refuse?: number;
}

/**
 * A company's proxy, until the test ends. Whatever host it is asked for, it connects to that port on loopback, so
 * an address under `.test` can be reached through it and in no other way.
 */
export async function startForwardProxy({ scheme = 'http', login, tls, refuse }: ProxyOptions = {}) {
  /** `HOST:PORT` of each request that it let through. */
  const asked: string[] = [];
  const tunnel = (socket: Socket, host: string, port: number) => {
    asked.push(`${host}:${port}`);
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => undefined);
  };
  const refusal = (given?: string) => refuse ?? (login && given !== `Basic ${btoa(login)}` ? 407 : undefined);

  const web = (scheme === 'https' ? createTlsServer(tls ?? {}) : createServer())
    .on('connect', ({ url = '', headers }, socket: Socket) => {
      const status = refusal(headers['proxy-authorization']);
      if (status) return void socket.end(`HTTP/1.1 ${status} No\r\n\r\n`);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      tunnel(socket, url.split(':')[0], Number(url.split(':')[1]));
    })
    .on('request', (request, response) => {
      const { method, url = '', headers } = request;
      const status = refusal(headers['proxy-authorization']);
      if (status) return void response.writeHead(status).end();
      const { host, port, pathname, search } = new URL(url);
      asked.push(host);
      const upstream = forward(
        { host: '127.0.0.1', port, method, path: pathname + search, headers },
        (answer) => answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      request.pipe(upstream.on('error', () => response.destroy()));
    });

  const socks = createTcpServer((socket) => {
    const next = async () => (await once(socket, 'data'))[0] as Buffer;
    const greet = async () => {
      await next();
      socket.write(Buffer.from([5, 0]));
      const wanted = await next();
      const host = wanted[3] === 3 ? wanted.subarray(5, -2).toString() : wanted.subarray(4, -2).join('.');
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      tunnel(socket, host, wanted.readUInt16BE(wanted.length - 2));
    };
    greet().catch(() => socket.destroy());
  });

  const { port, close } = await listenOnLoopback(scheme === 'socks5' ? socks : web);
  onTestFinished(close);
  return { url: `${scheme}://${login ? `${login}@` : ''}127.0.0.1:${port}`, port, asked };
}
