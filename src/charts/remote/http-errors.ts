import { STATUS_CODES } from 'node:http';

import type { FermataError } from '../../errors.ts';
import type { Answer } from '../../http/http.ts';
import type { Fault, NoAnswer } from '../../http/no-answer.ts';
import { quoted } from '../../redactor.ts';
import { chartError } from '../chart-error.ts';
import type { Access } from './access.ts';
import { authorizationOf } from './login.ts';

const HINTS: Partial<Record<Fault, string>> = {
  'unknown-authority':
    "If it uses a private CA, put that CA's certificate under ca in the secret of its registries entry, or name it in SSL_CERT_FILE.",
  'wants-certificate':
    'It wants a client certificate: set cert and key in the secret of its registries entry.',
  'not-tls': 'If it does not speak TLS, add a registries entry for it with plainHttp: true.',
  'too-large': 'Check the address, or publish something smaller.',
};

/** A URL that is fit for a message: its query may be a signature, and its userinfo a password. */
export function shown(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

export function connectionError(url: URL, cause: NoAnswer): FermataError {
  return chartError(
    `Cannot fetch ${shown(url)}: ${quoted(cause.message)}`,
    HINTS[cause.fault] ??
      cause.hint ??
      'Check the address and that the server is up. The next pass tries again.',
    cause,
  );
}

/** The body of an answer that is a success. That of an error may echo a login. `ifMissing` is the hint for a 404. */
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
  if ((authorizationOf(login) ?? login.identityToken) === undefined) {
    return 'If it is private, add its address to registries in fermata.yaml, with a secret that holds the login. Otherwise check its name.';
  }
  if (url.origin !== origin) return `The login for ${origin} is not sent to another host.`;
  const source = registry?.secret === undefined ? 'the AWS role' : `the login in secret ${registry.secret}`;
  return `Check that ${source} is valid and may read it.`;
}

export function wrongDigest(url: URL, expected: string, actual: string, fix: string): FermataError {
  return chartError(
    `${shown(url)} has the digest ${actual}, but was published with ${expected}`,
    `The file was replaced or damaged. ${fix}`,
  );
}
