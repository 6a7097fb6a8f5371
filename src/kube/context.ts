import * as z from 'zod';

import { FermataError } from '../errors.ts';

// One context of a kubeconfig, read as kubectl reads it. What kubectl refuses is refused, since helm would too.

/** Tools write `null` or an empty text for a field that is not set. */
const optional = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional());
const text = optional(z.string());
const flag = optional(z.boolean());
const texts = z.array(z.string());

const EXEC_API = 'client.authentication.k8s.io';

const exec = z.object({
  apiVersion: z.enum([`${EXEC_API}/v1`, `${EXEC_API}/v1beta1`]),
  command: z.string().min(1),
  args: optional(texts),
  env: optional(z.array(z.object({ name: z.string().min(1), value: text }))),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: optional(z.enum(['Never', 'IfAvailable', 'Always'])),
});

const context = z.object({
  cluster: z.object({
    // kubectl takes an address with no scheme for plain HTTP.
    server: z
      .string()
      .transform((server) => (/^https?:\/\//i.test(server) ? server : `http://${server}`))
      .refine((server) => URL.canParse(server), 'not an address'),
    'certificate-authority': text,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': flag,
    'tls-server-name': text,
    'proxy-url': text,
    'disable-compression': flag,
    extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
  }),
  user: z.object({
    token: text,
    tokenFile: text,
    username: text,
    password: text,
    'client-certificate': text,
    'client-certificate-data': text,
    'client-key': text,
    'client-key-data': text,
    exec: optional(exec),
    'auth-provider': optional(
      z.object({ name: z.string(), config: optional(z.object({ 'id-token': text })) }),
    ),
    as: text,
    'as-uid': text,
    'as-groups': optional(texts),
    'as-user-extra': optional(z.record(z.string(), texts)),
  }),
});

export type Exec = z.output<typeof exec>;
export type Context = z.output<typeof context>;

/** `subject` names the context in an error, which quotes no value. */
export function parseContext(fields: unknown, subject: string): Context {
  const { data, error } = context.safeParse(fields);
  const [issue] = error?.issues ?? [];
  const fault = data ? conflictIn(data) : `a bad ${issue?.path.join('.') ?? ''}: ${issue?.message ?? ''}`;
  if (data && fault === undefined) return data;
  throw new FermataError('connection', `${subject} has ${fault ?? ''}`, {
    hint: 'Correct the kubeconfig, until kubectl works with it.',
  });
}

function conflictIn({ cluster, user }: Context): string | undefined {
  const fields: Record<string, unknown> = { ...cluster, ...user };
  const first = (...names: string[]): string | undefined =>
    names.find((name) =>
      typeof fields[name] === 'object' ? Object.keys(fields[name] ?? {}).length : fields[name],
    );
  const fileOrData = (name: string): string | undefined => first(name, `${name}-data`);
  const rivals = [
    ...['certificate-authority', 'client-certificate', 'client-key'].map((name) => [
      first(name),
      first(`${name}-data`),
    ]),
    [fileOrData('certificate-authority'), first('insecure-skip-tls-verify')],
    [first('token', 'tokenFile'), first('username', 'password')],
    [first('exec'), first('auth-provider')],
  ].find((pair) => pair.every(Boolean));
  if (rivals) return `both ${rivals.join(' and ')}`;
  if (fileOrData('client-certificate') && !fileOrData('client-key'))
    return 'a client certificate, but no key';
  if (/[\r\n]/.test(user.token ?? '')) return 'a line break in its token';
  const detail = first('as-uid', 'as-groups', 'as-user-extra');
  if (detail && !user.as) return `${detail}, but no user to act as`;
  if (user.exec?.apiVersion === `${EXEC_API}/v1` && !user.exec.interactiveMode)
    return 'an exec plugin of version v1 with no interactiveMode';
  const provider = user['auth-provider']?.name ?? 'oidc';
  return provider === 'oidc' ? undefined : `the auth-provider ${provider}, which exec plugins have replaced`;
}
