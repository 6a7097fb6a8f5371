import * as z from 'zod';

import { variable, type Environment } from '../../src/environment.ts';
import { FermataError } from '../../src/errors.ts';
import { parseSshAddress } from '../../src/fleet/addresses.ts';
import { millisecondsOf, parseDuration } from '../../src/fleet/duration.ts';
import { readSettings } from '../../src/hub/settings.ts';

const MINUTE = 60_000;

/** The hub's variables that hold no secret, by who reads them. No others reach the template. */
const PASSED_ON = {
  all: ['FERMATA_LOG_LEVEL'],
  hub: [
    'FERMATA_REPO_URL',
    'FERMATA_REPO_PATH',
    'FERMATA_BRANCH',
    'FERMATA_SWEEP_INTERVAL',
    'FERMATA_FORGE',
    'FERMATA_FORGE_REPO',
    'FERMATA_FORGE_API_URL',
    'FERMATA_GITHUB_REPO',
  ],
  github: ['FERMATA_GITHUB_API_URL', 'FERMATA_GITHUB_APP_ID'],
};

const listOf = (pattern: RegExp, what: string): z.ZodType<string[]> =>
  z
    .string()
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(z.array(z.string().regex(pattern, `must be ${what}, separated by commas`)))
    .default([]);
const arns = (service: string, resource: string): z.ZodType<string[]> =>
  listOf(
    new RegExp(`^arn:aws[-a-z]*:${service}:[^:]*:[^:]+:${resource}/.+$`),
    `ARNs like arn:aws:${service}:…:${resource}/…`,
  );

const whole = (least: number, most: number): z.ZodType<number> =>
  z.coerce
    .number({ error: `must be a whole number from ${least} to ${most}` })
    .int()
    .min(least)
    .max(most);

const minutes = (least: string, most: string): z.ZodType<number, string> =>
  z
    .string()
    .transform((text) => parseDuration(text) ?? 0)
    .refine(
      (length) => length % MINUTE === 0 && length >= millisecondsOf(least) && length <= millisecondsOf(most),
      `must be whole minutes, from ${least} to ${most}`,
    )
    .transform((length) => length / MINUTE);

const address = z
  .string()
  .refine(
    (text) => /^https?:\/\/[^@/]+(\/[^?#]*)?$/.test(text),
    'must be an HTTP(S) URL with no login or query in it, since the template would show it',
  );

const schema = z
  .object({
    FERMATA_REPO_URL: z
      .string()
      .refine(
        (text) => parseSshAddress(text) ?? address.safeParse(text).success,
        'must be an HTTP(S) URL with no login or query in it, since the template would show it, or an SSH address',
      ),
    FERMATA_FORGE_API_URL: address.optional(),
    FERMATA_GITHUB_API_URL: address.optional(),
    FERMATA_SWEEP_INTERVAL: minutes('1m', '24h').prefault('10m'),
    FERMATA_HUB_NAME: z
      .string()
      .regex(/^[a-z][a-z\d-]{0,39}$/i, 'must be up to 40 letters, digits and hyphens')
      .default('fermata'),
    FERMATA_ARCHITECTURE: z.enum(['amd64', 'arm64'], 'must be amd64 or arm64').default('amd64'),
    FERMATA_WORKER_MEMORY: whole(512, 10_240).default(2048),
    FERMATA_WORKER_TIMEOUT: minutes('1m', '15m').prefault('15m'),
    FERMATA_CONCURRENCY: whole(2, 1000).default(20),
    FERMATA_URL_CONCURRENCY: whole(1, 1000).optional(),
    FERMATA_SUBNETS: listOf(/^subnet-[0-9a-f]+$/, 'ids of subnets'),
    FERMATA_SECURITY_GROUPS: listOf(/^sg-[0-9a-f]+$/, 'ids of security groups'),
    FERMATA_EKS_ROLES: arns('iam', 'role'),
    FERMATA_ECR_REPOSITORIES: arns('ecr', 'repository'),
    FERMATA_KMS_KEYS: arns('kms', 'key'),
    FERMATA_ALARM_EMAIL: z.email('must be an email address').optional(),
  })
  .refine((all) => (all.FERMATA_SUBNETS.length === 0) === (all.FERMATA_SECURITY_GROUPS.length === 0), {
    path: ['FERMATA_SUBNETS'],
    error: 'and FERMATA_SECURITY_GROUPS must be set together',
  });

/** Durations are in minutes. */
export type StackSettings = z.output<typeof schema> & {
  readonly variables: Record<keyof typeof PASSED_ON, Record<string, string>>;
};

export function readStackSettings(env: Environment): StackSettings {
  // What would stop the functions stops the deployment first.
  readSettings(env);
  const set = Object.entries(env).filter(
    (entry): entry is [string, string] => variable(env, entry[0]) !== undefined,
  );
  const { data, error } = schema.safeParse(Object.fromEntries(set));
  if (!data) {
    const problems = new Set(error.issues.map(({ path, message }) => `${String(path[0])} ${message}`));
    throw new FermataError('usage', [...problems].join('; '), { hint: 'docs/aws.md lists the settings.' });
  }
  const pick = (names: string[]): Record<string, string> =>
    Object.fromEntries(set.filter(([name]) => names.includes(name)));
  const { all, hub, github } = PASSED_ON;
  return { ...data, variables: { all: pick(all), hub: pick(hub), github: pick(github) } };
}
