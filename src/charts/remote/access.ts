import { hasCode, messageOf } from '../../errors.ts';
import { registryFor, urlOf } from '../../fleet/addresses.ts';
import type { Registry } from '../../fleet/documents.ts';
import type { Redactor } from '../../redactor.ts';
import { quoted } from '../../redactor.ts';
import type { NamedSecrets } from '../../secrets/named-secrets.ts';
import { chartError } from '../chart-error.ts';
import { basicText, parseLogin, type Login } from './login.ts';

/** How to talk to one repository or registry. */
export interface Access {
  /** The only origin that may see the login. */
  readonly origin: string;
  readonly registry: Registry | undefined;
  readonly login: Login;
}

export interface LoginSources {
  readonly secrets: NamedSecrets;
  readonly ecrLogin?: (host: string) => Promise<{ username: string; password: string }>;
}

/** Reads logins afresh for each download, so that a rotated one takes effect at once. */
export class Logins {
  readonly #sources: LoginSources;
  readonly #latest = new Map<string, Login>();

  constructor(sources: LoginSources) {
    this.#sources = sources;
  }

  async accessTo(address: string, registries: readonly Registry[]): Promise<Access> {
    const registry = registryFor(address, registries);
    const url = urlOf(address);
    const login = registry ? await this.#read(registry, url.host) : {};
    if (registry) this.#latest.set(JSON.stringify(registry), login);
    return { origin: originOf(url, registry), registry, login };
  }

  /** Teaches all logins in use, because a download that a caller shares may have read them for another. */
  teach(redactor: Redactor): void {
    for (const login of this.#latest.values()) {
      redactor.learn([
        login.password,
        login.token,
        login.identityToken,
        login.key,
        login.sshKey,
        basicText(login),
      ]);
    }
  }

  async #read({ url, secret, ecr }: Registry, host: string): Promise<Login> {
    const { secrets, ecrLogin } = this.#sources;
    if (secret !== undefined) return parseLogin(await secrets.read(secret), secret, host);
    if (!ecr) return {};
    if (!ecrLogin) {
      throw chartError(
        `The registries entry for ${url} has ecr: true, but this process cannot log in to Amazon ECR`,
        'Run it where it has AWS credentials, or give the entry a secret instead.',
      );
    }
    return ecrLogin(host).catch((error: unknown) => {
      if (hasCode(error, 'chart', 'secret')) throw error;
      throw chartError(
        `Cannot log in to ${host}: ${quoted(messageOf(error))}`,
        'Check that the AWS credentials allow ecr:GetAuthorizationToken.',
        error,
      );
    });
  }
}

function originOf(url: URL, registry: Registry | undefined): string {
  if (url.protocol !== 'oci:') return url.origin;
  // Docker Hub serves its API under another name than the one that references use.
  const host = url.host.replace(/^(index\.)?docker\.io$/i, 'registry-1.docker.io');
  return new URL(`${registry?.plainHttp ? 'http' : 'https'}://${host}`).origin;
}
