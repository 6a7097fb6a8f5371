import type { ChartLocation } from '../charts/remote/location.ts';
import { parseLogin, type Login } from '../charts/remote/login.ts';
import { FLEET } from '../decide/marks.ts';
import { FermataError } from '../errors.ts';
import { parseSshAddress, registryFor, urlOf } from '../fleet/addresses.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import type { KubeObject } from '../fleet/objects.ts';
import type { Whereabouts } from '../git/repository.ts';
import { digestOf, toJson, type JsonObject } from '../json.ts';
import type { Redactor } from '../redactor.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { SOURCE_API } from './flux-api.ts';

/** On every object that the engine makes beside a HelmRelease, so that it can find them again. */
export const FOR_FLUX = 'fermata/for-flux';
export const VALUES_KEY = 'values.yaml';
/** All that a source names is pinned, so there is nothing to look for often. */
const INTERVAL = '24h';

export interface SourceContext {
  readonly set: Pick<DesiredSet, 'fleet' | 'registries' | 'flux'>;
  readonly secrets: NamedSecrets;
  readonly redactor: Redactor;
  readonly origin: () => Promise<Whereabouts | undefined>;
}

/** A chart in git: its path from the top of the repository, and a commit that has it there. */
export interface InGit {
  readonly type: 'git';
  /** Absent for the profile repository. */
  readonly git?: string;
  readonly path: string;
  readonly commit: string | undefined;
}

/** Releases of one namespace share a source and its logins. */
export interface ChartSource {
  readonly source: KubeObject;
  readonly logins: readonly KubeObject[];
  /** `chart` or `chartRef`, for the HelmRelease's spec. */
  readonly fields: JsonObject;
}

export function helperMetadata(fleet: string, namespace: string, name: string): KubeObject['metadata'] {
  return { name, namespace, labels: { [FLEET]: fleet, [FOR_FLUX]: 'true' } };
}

function secretOf(
  metadata: KubeObject['metadata'],
  texts: Readonly<Record<string, string | undefined>>,
  type = 'Opaque',
): KubeObject {
  const entries = Object.entries(texts).flatMap(([key, text]) =>
    text === undefined ? [] : [[key, Buffer.from(text).toString('base64')] as const],
  );
  return { apiVersion: 'v1', kind: 'Secret', type, metadata, data: Object.fromEntries(entries) };
}

/** All values go in one Secret: that keeps their order and their nulls, and no secret is in the spec. */
export function valuesSecret(metadata: KubeObject['metadata'], values: JsonObject): KubeObject {
  return { ...secretOf(metadata, { [VALUES_KEY]: `${toJson(values)}\n` }), immutable: true };
}

/**
 * Where Flux finds a chart. A source is named after what it says and never changed, so that a new chart
 * reaches a release in the same write as its new values.
 */
export function sourceFor(
  place: InGit | ChartLocation,
  namespace: string,
  context: SourceContext,
): Promise<ChartSource> {
  const maker = new SourceMaker(namespace, context);
  return place.type === 'git' ? maker.git(place) : maker.remote(place);
}

class SourceMaker {
  readonly #logins: KubeObject[] = [];
  readonly #namespace: string;
  readonly #context: SourceContext;

  constructor(namespace: string, context: SourceContext) {
    this.#namespace = namespace;
    this.#context = context;
  }

  async git({ git, path, commit }: InGit): Promise<ChartSource> {
    const { set, origin } = this.#context;
    const address = git ?? set.flux?.gitUrl ?? (await origin())?.url;
    if (address === undefined || commit === undefined) {
      throw new FermataError(
        'chart',
        `Flux fetches ${path} from git itself, and the repository's URL is not known`,
        {
          hint: "Set the Fleet's flux.gitUrl, or give the checkout a remote named origin.",
        },
      );
    }
    const isSsh = parseSshAddress(address) !== undefined;
    const url = isSsh ? urlOf(address).href : address;
    const secret = git === undefined ? set.flux?.gitSecret : registryFor(git, set.registries)?.secret;
    const { username, password, token, ca, sshKey, knownHosts } = await this.#login(secret, url);
    if (isSsh && !(sshKey && knownHosts)) {
      throw new FermataError('chart', `Flux fetches ${address} itself, and has no key for it`, {
        hint: 'Give its secret an sshKey and knownHosts.',
      });
    }
    const texts = {
      username,
      password,
      bearerToken: token,
      'ca.crt': ca,
      identity: sshKey,
      known_hosts: knownHosts,
    };
    const secretRef = secret && this.#secret('git', secret, texts);
    // Any `ignore` replaces Flux's own list, which would drop archives and pictures that a chart may hold.
    const spec = { url, ref: { commit }, ignore: '.git/\n', secretRef };
    return this.#source('GitRepository', spec, (sourceRef) => ({
      chart: { spec: { chart: path, sourceRef } },
    }));
  }

  async remote(location: ChartLocation): Promise<ChartSource> {
    const url = location.type === 'registry' ? location.url : location.repo;
    const { secret, ecr, plainHttp } = registryFor(url, this.#context.set.registries) ?? {};
    const { username, password, token, identityToken, ca, cert, key } = await this.#login(secret, url);
    const { host } = new URL(url);
    const purpose = `${secret ?? ''} ${host}`;
    const certSecretRef =
      (ca ?? cert) && this.#secret('tls', purpose, { 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key });
    if (location.type === 'repository') {
      if (token !== undefined) {
        throw new FermataError('chart', `Flux cannot log in to ${url} with a token`, {
          hint: 'Give its secret a username and password.',
        });
      }
      const { name: chart, version } = location;
      const secretRef = password && this.#secret('basic', purpose, { username, password });
      const fields = (sourceRef: JsonObject): JsonObject => ({
        chart: { spec: { chart, version, sourceRef } },
      });
      return this.#source('HelmRepository', { url, secretRef, certSecretRef }, fields, '10m');
    }
    const login = { username, password, registrytoken: token, identitytoken: identityToken };
    const docker = { '.dockerconfigjson': toJson({ auths: { [host]: login } }) };
    const spec = {
      url,
      ref: location.ref,
      layerSelector: { mediaType: location.layerType, operation: 'copy' },
      secretRef:
        (password ?? token ?? identityToken) &&
        this.#secret('oci', purpose, docker, 'kubernetes.io/dockerconfigjson'),
      certSecretRef,
      insecure: plainHttp || undefined,
      provider: ecr ? 'aws' : undefined,
    };
    return this.#source('OCIRepository', spec, (chartRef) => ({ chartRef }));
  }

  async #login(secret: string | undefined, url: string): Promise<Login> {
    const login =
      secret === undefined
        ? {}
        : parseLogin(await this.#context.secrets.read(secret), secret, new URL(url).host);
    this.#context.redactor.learn([login.password, login.token, login.identityToken, login.key, login.sshKey]);
    return login;
  }

  /** Named after its purpose rather than its content, which a name must not give away. */
  #secret(
    form: string,
    purpose: string,
    texts: Record<string, string | undefined>,
    type?: string,
  ): JsonObject {
    const metadata = this.#metadata(form, purpose);
    this.#logins.push(secretOf(metadata, texts, type));
    return { name: metadata.name };
  }

  #source(
    kind: string,
    spec: JsonObject,
    fieldsFor: (reference: JsonObject) => JsonObject,
    interval = INTERVAL,
  ): ChartSource {
    const metadata = this.#metadata('source', [kind, spec]);
    return {
      source: { apiVersion: SOURCE_API, kind, metadata, spec: { ...spec, interval } },
      logins: this.#logins,
      fields: fieldsFor({ kind, name: metadata.name }),
    };
  }

  #metadata(form: string, identity: unknown): KubeObject['metadata'] {
    const { fleet } = this.#context.set;
    return helperMetadata(
      fleet,
      this.#namespace,
      `fermata-${form}-${digestOf([fleet, identity]).slice(0, 12)}`,
    );
  }
}
