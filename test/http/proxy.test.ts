import { expect, it } from 'vitest';
import { proxyFor } from '../../src/http/proxy.ts';

it.each([
  ['https://a.test', '', true],
  ['https://a.test', '*', false],
  ['https://x.a.test', 'b.test, A.test', false],
  ['https://x.a.test', '.a.test', false],
  ['https://x.a.test', '*.a.test', false],
  ['https://a.test', '.a.test', true],
  ['https://xa.test', 'a.test', true],
  ['https://a.test', 'a.test:443', false],
  ['https://a.test', 'a.test:8443', true],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '192.0.2.128/25,192.0.2.0/99', true],
  ['https://[2001:db8::1]', '2001:db8::1', false],
  ['https://localhost:5000', '', false],
  ['https://127.8.0.1', '', false],
  ['https://[::1]', '', false],
  ['http://a.test', '', false],
])('%s with no_proxy "%s" uses the HTTPS proxy: %s', (url, no_proxy, expected) => {
  const proxy = proxyFor(new URL(url), { https_proxy: 'proxy.test:3128', no_proxy });
  expect(proxy?.href).toBe(expected ? 'http://proxy.test:3128/' : undefined);
});

it('refuses what is not a proxy, without quoting it', () => {
  const env = { HTTPS_PROXY: 'ftp://me:canary@proxy.test' };
  expect(() => proxyFor(new URL('https://a.test'), env)).toThrow(
    /^HTTPS_PROXY is not the address of a proxy$/,
  );
});
