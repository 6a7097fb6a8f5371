import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';

import { remember } from '../collections.ts';
import { variable, type Environment } from '../environment.ts';

/** Whom a client trusts, and who it says it is. All are PEM texts. */
export interface Trust {
  /** The only authorities to trust. By default, the system's. */
  readonly onlyCa?: string | undefined;
  /** Authorities to trust besides the system's. */
  readonly alsoCa?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

/** Where the Linux distributions keep their authorities. Go takes the first of the files, and all of the folders. */
const SYSTEM_FILES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Parsing some hundred certificates takes longer than a request, so the usual context is made once. */
const usualContexts = new WeakMap<Environment, SecureContext>();

export function secureContextFor({ onlyCa, alsoCa, cert, key }: Trust, env: Environment): SecureContext {
  const create = (): SecureContext =>
    createSecureContext({ ca: onlyCa ?? [...systemAuthorities(env), alsoCa ?? []].flat(), cert, key });
  return (onlyCa ?? alsoCa ?? cert) === undefined ? remember(usualContexts, env, create) : create();
}

/**
 * As Go's programs find them: `SSL_CERT_FILE` replaces the system's file, and `SSL_CERT_DIR` its folders. Node's own
 * list is added, for a system that has none, unless both are replaced. What cannot be read is passed over, as in Go.
 */
export function systemAuthorities(env: Environment): string[] {
  const [file, folders] = [variable(env, 'SSL_CERT_FILE'), variable(env, 'SSL_CERT_DIR')?.split(delimiter)];
  const inFolders = (folders ?? SYSTEM_FOLDERS).flatMap((folder) =>
    orNone(() => readdirSync(folder).map((name) => join(folder, name))),
  );
  const paths = [file ?? SYSTEM_FILES.find(existsSync), variable(env, 'NODE_EXTRA_CA_CERTS'), ...inFolders];
  const found = paths.flatMap((path) => (path === undefined ? [] : certificatesIn(path)));
  const all = [...found, ...(file && folders ? [] : rootCertificates)];
  return [...new Map(all.map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}

export function certificatesIn(path: string): string[] {
  return orNone(() => readFileSync(path, 'utf8').match(CERTIFICATE) ?? []);
}

function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
