import { ECRClient, GetAuthorizationTokenCommand } from '@aws-sdk/client-ecr';

import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { sdkSettings } from './aws-http.ts';

export interface RegistryLogin {
  readonly username: string;
  readonly password: string;
}

interface Grant {
  readonly login: RegistryLogin;
  /** The registry that ECR says it is for. */
  readonly host: string | undefined;
  readonly renewAt: number;
}

const ECR_HOST =
  /^\d{12}\.(?:dkr\.ecr(?:-fips)?\.([a-z\d-]+)\.amazonaws\.com(?:\.cn)?|dkr-ecr(?:-fips)?\.([a-z\d-]+)\.on\.aws)$/;
const RENEW_BEFORE = 3_600_000;

/** Logins to Amazon ECR. One serves every registry of a region, and is kept until its last hour. */
export class EcrLogins {
  readonly #env: Environment;
  readonly #grants = new Map<string, Grant>();

  constructor(env: Environment) {
    this.#env = env;
  }

  /** A login opens all that the process's credentials may pull, so only ECR's own hosts get one. */
  async loginTo(host: string): Promise<RegistryLogin> {
    const [, usual, dualStack] = ECR_HOST.exec(host.toLowerCase()) ?? [];
    const named = usual ?? dualStack;
    const region = named ?? variable(this.#env, 'AWS_REGION');
    const grant = region === undefined ? undefined : await this.#grantIn(region);
    if (grant && (named !== undefined || grant.host === host)) return grant.login;
    throw new FermataError('secret', `${host} has ecr: true, but is not a private registry of Amazon ECR`, {
      hint: 'Write its url as oci://ACCOUNT.dkr.ecr.REGION.amazonaws.com, or give the entry a secret instead.',
    });
  }

  async #grantIn(region: string): Promise<Grant> {
    const kept = this.#grants.get(region);
    if (kept && kept.renewAt > Date.now()) return kept;

    const client = new ECRClient(sdkSettings(this.#env, 'ECR', region));
    const answer = await client.send(new GetAuthorizationTokenCommand()).finally(() => client.destroy());
    const { authorizationToken = '', expiresAt, proxyEndpoint } = answer.authorizationData?.[0] ?? {};
    const [, username, password] = /^([^:]+):(.+)$/s.exec(atob(authorizationToken)) ?? [];
    if (username === undefined || password === undefined) throw new Error('ECR answered with no login');
    const grant = {
      login: { username, password },
      host: proxyEndpoint?.replace(/^https?:\/\//, ''),
      renewAt: (expiresAt?.getTime() ?? 0) - RENEW_BEFORE,
    };
    this.#grants.set(region, grant);
    return grant;
  }
}
