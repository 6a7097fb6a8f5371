import { STATUS_CODES } from 'node:http';

import { messageOf, systemCode, type FermataError } from '../../errors.ts';
import { quoted } from '../../redactor.ts';
import { chartError } from '../chart-error.ts';
import type { Access } from './access.ts';
import { shown, type Answer } from './exchange.ts';
import { authorizationOf } from './login.ts';

/** Failures of TLS, by Node's code. Trying again does not help. */
const TLS_HINTS: readonly [RegExp, string][] = [
  [
    /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)|CERT_(UNTRUSTED|SIGNATURE)/,
    "If it uses a private CA, put that CA's certificate under ca in the secret of its registries entry.",
  ],
  [/^CERT_|_CERT_ALTNAME/, "Check the address, or have the server's certificate renewed."],
  [
    /^ERR_SSL_.*(CERTIFICATE|UNKNOWN_CA)/,
    'It wants a client certificate: set cert and key in the secret of its registries entry.',
  ],
  [/^EPROTO$|^ERR_SSL_/, 'If it does not speak TLS, add a registries entry for it with plainHttp: true.'],
];

function tlsHint(error: unknown): string | undefined {
  return TLS_HINTS.find(([codes]) => codes.test(systemCode(error) ?? ''))?.[1];
}

export function isTransient(error: unknown): boolean {
  return tlsHint(error) === undefined;
}

export function connectionError(url: URL, proxy: URL | undefined, error: unknown): FermataError {
  const route = proxy ? ` through the proxy ${proxy.host}` : '';
  // OpenSSL surrounds its reason with codes and source lines.
  const reason = messageOf(error).replace(/^.*:SSL routines:[^:]*:([^:]+).*$/s, '$1');
  return chartError(
    `Cannot fetch ${shown(url)}${route}: ${quoted(reason)}`,
    tlsHint(error) ?? 'Check the address and that the server is up. The next pass tries again.',
    error,
  );
}

/** The body of an answer that is a success. `ifMissing` is the hint for a 404. */
export function bodyOf(answer: Answer, access: Access, ifMissing: string): Buffer {
  const { url, status, body } = answer;
  if (status === 200) return body;
  const message = `${shown(url)} answered ${status} ${STATUS_CODES[status] ?? ''}`.trimEnd();
  if (status === 401 || status === 403) throw chartError(message, loginHint(url, access));
  if (status === 404) throw chartError(message, ifMissing);
  if (status === 407) throw chartError(message, 'Put the login of the proxy into HTTPS_PROXY or HTTP_PROXY.');
  if (status === 429) throw chartError(message, 'Log in for a higher rate limit, or wait for the next pass.');
  throw chartError(message, status >= 500 ? 'The next pass tries again.' : 'Check the address.');
}

function loginHint(url: URL, { origin, registry, login }: Access): string {
  if (authorizationOf(login) === undefined) {
    return "Check the chart's name. If it is private, add its address to registries in fermata.yaml, with a secret that holds the login.";
  }
  if (url.origin !== origin) return `The login for ${origin} is not sent to another host.`;
  const source = registry?.secret === undefined ? 'the AWS role' : `the login in secret ${registry.secret}`;
  return `Check that ${source} is valid and may read this chart.`;
}

export function wrongDigest(url: URL, expected: string, actual: string): FermataError {
  return chartError(
    `${shown(url)} has the digest ${actual}, but was published with ${expected}`,
    'The file was replaced or damaged. Have it published again, or use another version.',
  );
}
