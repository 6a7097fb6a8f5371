import type { Environment } from '../../environment.ts';
import { FermataError } from '../../errors.ts';
import { required } from '../../hub/settings.ts';
import { describeAwsError } from '../../secrets/aws-client.ts';

// What the stack in `infra/` and the functions must agree on.

/** Under `FERMATA_HUB_NAME/` in Secrets Manager. Documents can name only what is under `named`. */
export const SECRETS = {
  webhook: 'webhook',
  status: 'status',
  worker: 'worker/',
  named: 'named/',
} as const;

/** The hub's variables that are secret, and the secret that each comes from. Any of them may be absent. */
export const WORKER_SECRETS = {
  FERMATA_FORGE_TOKEN: `${SECRETS.worker}forge-token`,
  FERMATA_GITHUB_TOKEN: `${SECRETS.worker}github-token`,
  FERMATA_GITHUB_PRIVATE_KEY: `${SECRETS.worker}github-private-key`,
  FERMATA_SSH_KEY: `${SECRETS.worker}ssh-key`,
  FERMATA_SSH_KNOWN_HOSTS: `${SECRETS.worker}ssh-known-hosts`,
  SOPS_AGE_KEY: `${SECRETS.worker}sops-age-key`,
} as const;

/** The worker's temporary files go in this folder of its cache, so that those of a killed one can be found. */
export const SCRATCH = 'scratch';

/** What the schedule of each minute sends to the sweep function. */
export const WAKE_EVENT = { wake: true };

export type StackVariable = 'FERMATA_HUB_NAME' | 'FERMATA_QUEUE_URL' | 'FERMATA_BUCKET' | 'FERMATA_CACHE_DIR';

export function stackVariable(env: Environment, name: StackVariable): string {
  return required(env, name, 'The stack sets it: deploy with npm run aws:deploy.');
}

/** Gives a failed call to AWS its context. */
export function failedTo(action: string): (cause: unknown) => never {
  return (cause) => {
    throw new FermataError('hub', `cannot ${action}: ${describeAwsError(cause)}`, {
      hint: 'If it persists, check that the stack has not been changed by hand.',
      cause,
    });
  };
}
