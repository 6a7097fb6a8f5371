import { createHash } from 'node:crypto';

import * as z from 'zod';

import type { Answer } from '../../http/http.ts';
import { chartError } from '../chart-error.ts';
import type { Access } from './access.ts';
import { follow, type HttpClient } from './http-client.ts';
import { bodyOf, shown, wrongDigest } from './http-errors.ts';
import { authorizationOf } from './login.ts';

export const MANIFEST_TYPES = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');
/** For manifests, tag lists and tokens. */
const DOCUMENT_BYTES = 4 * 1024 * 1024;

const bearer = z.string().regex(/^[!-~]+$/);
const grant = z.union([
  z.object({ token: bearer }).transform(({ token }) => token),
  z.object({ access_token: bearer }).transform(({ access_token }) => access_token),
]);

/** Requests to one repository of a registry. It logs in when challenged, in the way that it is asked to. */
export class OciSession {
  readonly access: Access;
  readonly #http: HttpClient;
  readonly #repository: string;
  readonly #signal: AbortSignal;
  #authorization: string | undefined;

  constructor(http: HttpClient, access: Access, repository: string, signal: AbortSignal) {
    this.access = access;
    this.#http = http;
    this.#repository = repository;
    this.#signal = signal;
    if (access.login.token !== undefined) this.#authorization = authorizationOf(access.login);
  }

  urlOf(path: string): URL {
    return new URL(`/v2/${this.#repository}/${path}`, this.access.origin);
  }

  async get(url: URL, accept: string, maxBytes = DOCUMENT_BYTES): Promise<Answer> {
    const request = { url, access: this.access, headers: { accept }, maxBytes, signal: this.#signal };
    const answer = await this.#http.get({ ...request, authorization: this.#authorization });
    // A host that the registry redirected to has no say in where the login goes.
    if (answer.status !== 401 || answer.url.origin !== this.access.origin) return answer;
    const authorization = await this.#meet(answer);
    if (authorization === this.#authorization) return answer;
    this.#authorization = authorization;
    return this.#http.get({ ...request, authorization });
  }

  async blob(digest: string, maxBytes?: number): Promise<Buffer> {
    return verified(await this.get(this.urlOf(`blobs/${digest}`), '*/*', maxBytes), digest, this.access);
  }

  async #meet(challenge: Answer): Promise<string | undefined> {
    const { realm, service } = bearerParameters(challenge.headers['www-authenticate'] ?? '');
    const authorization = authorizationOf(this.access.login);
    if (realm === undefined) return authorization;

    const url = follow(challenge.url, realm);
    const asked = { ...(service && { service }), scope: `repository:${this.#repository}:pull` };
    const { identityToken } = this.access.login;
    // An identity token is an OAuth refresh token, which is posted.
    const form =
      identityToken === undefined
        ? undefined
        : new URLSearchParams({
            grant_type: 'refresh_token',
            refresh_token: identityToken,
            client_id: 'fermata',
            ...asked,
          });
    if (!form) for (const [name, value] of Object.entries(asked)) url.searchParams.set(name, value);
    // Docker Hub and GitLab issue tokens on another host. Only a challenge that came over TLS can name one.
    const access = challenge.url.protocol === 'https:' ? { ...this.access, origin: url.origin } : this.access;
    const request = {
      url,
      access,
      form,
      authorization: form ? undefined : authorization,
      maxBytes: DOCUMENT_BYTES,
      signal: this.#signal,
    };
    const answer = await this.#http.get(request);
    return `Bearer ${documentOf(answer, access, grant, 'a token')}`;
  }
}

export function verified(answer: Answer, digest: string, access: Access): Buffer {
  const body = bodyOf(answer, access, 'Push the chart again.');
  const algorithm = digest.slice(0, digest.indexOf(':'));
  const actual = `${algorithm}:${createHash(algorithm).update(body).digest('hex')}`;
  if (actual !== digest)
    throw wrongDigest(answer.url, digest, actual, 'Push the chart again, or use another version.');
  return body;
}

/** The JSON in a successful answer. It is never quoted, since it may be a token. */
export function documentOf<T>(answer: Answer, access: Access, schema: z.ZodType<T>, what: string): T {
  const hint = 'Check that the address is that of a Helm chart in an OCI registry.';
  const text = bodyOf(answer, access, hint).toString();
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw chartError(`${shown(answer.url)} did not answer with ${what}`, hint);
  }
}

/** The header may offer several schemes, each followed by its own parameters. */
function bearerParameters(header: string): Partial<Record<string, string>> {
  const parameters = new Map<string, string>();
  let scheme = '';
  for (const [, word = '', quoted, bare] of header.matchAll(/([\w-]+)(?:\s*=\s*(?:"([^"]*)"|([^\s,]*)))?/g)) {
    const value = quoted ?? bare;
    if (value === undefined) scheme = word.toLowerCase();
    else if (scheme === 'bearer') parameters.set(word.toLowerCase(), value);
  }
  return Object.fromEntries(parameters);
}
