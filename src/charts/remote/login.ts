import { createSecureContext } from 'node:tls';

import { parseDocument } from 'yaml';
import * as z from 'zod';

import { isObject } from '../../json.ts';
import { chartError } from '../chart-error.ts';

const text = z.string().optional();
const token = z
  .string()
  .trim()
  .regex(/^[ -~]+$/)
  .optional();
const pem = z.string().includes('-----BEGIN ').optional();

const login = z.strictObject({
  username: text,
  password: text,
  token,
  identityToken: token,
  ca: pem,
  cert: pem,
  key: pem,
  sshKey: pem,
  knownHosts: text,
});
const dockerConfig = z.object({
  auths: z.record(
    z.string(),
    z.object({ auth: text, username: text, password: text, registrytoken: text, identitytoken: text }),
  ),
});

export type Login = z.output<typeof login>;

const USER_AND_PASSWORD = /^([^\s:{"]+):(\S.*)$/;
const FORMS =
  'Store JSON or YAML with any of username, password, token, identityToken, the PEM texts ca, cert and key, and sshKey with knownHosts; ' +
  'or one line, username:password; or a Docker config.json.';

/** Reads a named secret. No error quotes any of it, not even a field's name, or keeps a cause that might. */
export function parseLogin(secret: string, name: string, host: string): Login {
  const refuse = (reason: string): never => {
    throw chartError(`Secret ${name} is not a registry login: ${reason}`, FORMS);
  };
  const line = splitLogin(secret.trim());
  if (line) return line;

  const fields = parseFields(secret) ?? refuse('it is neither a JSON or YAML map nor username:password');
  if ('auths' in fields) {
    const config = dockerConfig.safeParse(fields).data ?? refuse('its auths are malformed');
    return dockerLogin(config, host) ?? refuse(`its auths hold no login for ${host}`);
  }
  const { data, error } = login.safeParse(fields);
  if (!data) {
    const field = error.issues[0]?.path[0];
    return refuse(field === undefined ? 'it has an unknown field' : `its ${String(field)} is malformed`);
  }
  if (!hasUsableKey(data)) refuse('its cert and key are not a pair, or the key is encrypted');
  return data;
}

/** The text after `Basic`, if there is a password. */
export function basicText({ username, password }: Login): string | undefined {
  if (username === undefined && password === undefined) return undefined;
  return Buffer.from(`${username ?? ''}:${password ?? ''}`).toString('base64');
}

/** The `Authorization` header that a login gives. A token wins over a password. */
export function authorizationOf(login: Login): string | undefined {
  if (login.token !== undefined) return `Bearer ${login.token}`;
  const basic = basicText(login);
  return basic && `Basic ${basic}`;
}

function splitLogin(line: string): Login | undefined {
  const [, username, password] = USER_AND_PASSWORD.exec(line) ?? [];
  return username === undefined ? undefined : { username, password };
}

/** Every scalar keeps its text, so that `password: 0123` means what it says. */
function parseFields(secret: string): object | undefined {
  try {
    const document = parseDocument(secret, { schema: 'failsafe', customTags: ['null'], logLevel: 'silent' });
    // A password that starts with ! would be read as a tag, with only a warning.
    if (document.errors.length + document.warnings.length > 0) return undefined;
    const fields: unknown = document.toJS();
    if (!isObject(fields)) return undefined;
    return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== '' && value !== null));
  } catch {
    return undefined;
  }
}

function dockerLogin({ auths }: z.output<typeof dockerConfig>, host: string): Login | undefined {
  const hostOf = (address: string): string =>
    address
      .toLowerCase()
      .replace(/^\w+:\/\/|\/.*$/g, '')
      .replace(/^(index|registry-1)\.docker\.io$/, 'docker.io');
  const { auth, username, password, registrytoken, identitytoken } =
    Object.entries(auths).find(([address]) => hostOf(address) === hostOf(host))?.[1] ?? {};
  if (registrytoken) return { token: registrytoken };
  const [, user, rest] = /^([^:]*):(.+)$/s.exec(Buffer.from(auth ?? '', 'base64').toString()) ?? [];
  const basic = password
    ? { username, password }
    : rest === undefined
      ? undefined
      : { username: user, password: rest };
  return identitytoken ? { ...basic, identityToken: identitytoken } : basic;
}

function hasUsableKey({ cert, key }: Login): boolean {
  if (cert === undefined || key === undefined) return cert === key;
  try {
    createSecureContext({ cert, key });
    return true;
  } catch {
    return false;
  }
}
