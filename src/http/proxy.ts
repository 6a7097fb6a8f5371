import { BlockList, isIP } from 'node:net';

import { variable, type Environment } from '../environment.ts';
import { NoAnswer } from './no-answer.ts';

// Which proxy an address takes, by the rules of Go's programs, so that Fermata and helm take the same way.
// undici's own reading of these variables knows no networks, and sends loopback and HTTPS through `HTTP_PROXY`.

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1'];

/** The proxy for a URL, by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` in either letter case. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const setting = (name: string): string | undefined =>
    variable(env, name) ?? variable(env, name.toLowerCase());
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = setting(name);
  const exceptions = [
    ...LOOPBACK,
    ...(setting('NO_PROXY')
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? []),
  ];
  if (proxy === undefined || exceptions.some((exception) => covers(exception, url))) return undefined;
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, name);
}

/** An error names the `setting`, and not the address, which may hold a password. */
export function parseProxy(address: string, setting: string): URL {
  if (/^(https?|socks5h?):/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new NoAnswer('proxy-address', `${setting} is not the address of a proxy`);
}

/** An exception is `*`, a network, or an address or domain with an optional port. `.a.test` is not `a.test` itself. */
function covers(exception: string, url: URL): boolean {
  const host = bareHost(url);
  if (exception === '*' || exception === host) return true;
  if (exception.includes('/')) return isInNetwork(host, exception);
  const [, dot, domain, port] = /^(\*?\.)?\[?(.+?)\]?(?::(\d+))?$/.exec(exception) ?? [];
  if (port !== undefined && Number(port) !== portOf(url)) return false;
  return (host === domain && !dot) || (isIP(host) === 0 && host.endsWith(`.${domain ?? ''}`));
}

function isInNetwork(host: string, network: string): boolean {
  const [address = '', bits = ''] = network.split('/');
  const version = isIP(address);
  if (version === 0 || version !== isIP(host)) return false;
  if (!/^\d+$/.test(bits) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(address, Number(bits), family);
  return list.check(host, family);
}

/** Without the brackets of an IPv6 address. */
export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

export function portOf({ port, protocol }: URL): number {
  return Number(port) || ({ 'https:': 443, 'http:': 80 }[protocol] ?? 1080);
}
