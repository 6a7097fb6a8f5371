import { posix } from 'node:path';

import { registryFor } from '../charts/remote/access.ts';
import { parseLogin, type Login } from '../charts/remote/login.ts';
import { FLEET } from '../decide/marks.ts';
import { FermataError } from '../errors.ts';
import type { ChartRef, DesiredSet, LocalChart, RemoteChart } from '../fleet/desired-set.ts';
import type { KubeObject } from '../fleet/objects.ts';
import type { Whereabouts } from '../git/repository.ts';
import { digestOf, toJson, type JsonObject } from '../json.ts';
import type { Redactor } from '../redactor.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { SOURCE_API } from './flux-api.ts';

/** On every object that the engine makes beside a HelmRelease, so that it can find them again. */
export const FOR_FLUX = 'fermata/for-flux';
/** All that a source names is pinned, so there is nothing to look for often. */
const INTERVAL = '24h';

export interface SourceContext {
  readonly set: Pick<DesiredSet, 'fleet' | 'registries' | 'flux'>;
  readonly secrets: NamedSecrets;
  readonly redactor: Redactor;
  readonly origin: () => Promise<Whereabouts | undefined>;
}

export interface ChartSource {
  /** Logins first. Releases of one namespace share them. */
  readonly objects: readonly KubeObject[];
  /** `chart` or `chartRef`, for the HelmRelease's spec. */
  readonly fields: JsonObject;
}

export function helperMetadata(fleet: string, namespace: string, name: string): KubeObject['metadata'] {
  return { name, namespace, labels: { [FLEET]: fleet, [FOR_FLUX]: 'true' } };
}

export function secretOf(
  metadata: KubeObject['metadata'],
  texts: Readonly<Record<string, string | undefined>>,
  type = 'Opaque',
): KubeObject {
  const entries = Object.entries(texts).flatMap(([key, text]) =>
    text === undefined ? [] : [[key, Buffer.from(text).toString('base64')] as const],
  );
  return { apiVersion: 'v1', kind: 'Secret', type, metadata, data: Object.fromEntries(entries) };
}

/**
 * Where Flux finds a chart. A source is named after what it says and never changed, so that a new chart
 * reaches a release in the same write as its new values. `commit` is for a local chart.
 */
export function sourceFor(
  chart: ChartRef,
  namespace: string,
  commit: string | undefined,
  context: SourceContext,
): Promise<ChartSource> {
  const maker = new SourceMaker(namespace, context);
  return chart.type === 'local' ? maker.git(chart, commit) : maker.registry(chart);
}

class SourceMaker {
  readonly #objects: KubeObject[] = [];
  readonly #namespace: string;
  readonly #context: SourceContext;

  constructor(namespace: string, context: SourceContext) {
    this.#namespace = namespace;
    this.#context = context;
  }

  async git({ path }: LocalChart, commit: string | undefined): Promise<ChartSource> {
    const { set, origin } = this.#context;
    const found = await origin();
    const url = set.flux?.gitUrl ?? found?.url;
    if (url === undefined || commit === undefined) {
      throw new FermataError(
        'chart',
        `Flux fetches ${path} from git itself, and the repository's URL is not known`,
        {
          hint: "Set the Fleet's flux.gitUrl, or give the checkout a remote named origin.",
        },
      );
    }
    const secret = set.flux?.gitSecret;
    const { username, password, token, ca } = await this.#login(secret, url);
    const secretRef =
      secret && this.#secret('git', secret, { username, password, bearerToken: token, 'ca.crt': ca });
    // Any `ignore` replaces Flux's own list, which would drop archives and pictures that a chart may hold.
    const sourceRef = this.#source('GitRepository', { url, ref: { commit }, ignore: '.git/\n', secretRef });
    return {
      objects: this.#objects,
      fields: { chart: { spec: { chart: `./${posix.join(found?.root ?? '', path)}`, sourceRef } } },
    };
  }

  async registry({ repo, name, version }: RemoteChart): Promise<ChartSource> {
    const isOci = repo.startsWith('oci:');
    const { secret, ecr, plainHttp } =
      registryFor(isOci ? `${repo}/${name}` : repo, this.#context.set.registries) ?? {};
    const { username, password, token, ca, cert, key } = await this.#login(secret, repo);
    const { host } = new URL(repo);
    const purpose = `${secret ?? ''} ${host}`;
    const certSecretRef =
      (ca ?? cert) && this.#secret('tls', purpose, { 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key });
    if (!isOci) {
      if (token !== undefined) {
        throw new FermataError('chart', `Flux cannot log in to ${repo} with a token`, {
          hint: 'Give its secret a username and password.',
        });
      }
      const secretRef = password && this.#secret('basic', purpose, { username, password });
      const sourceRef = this.#source('HelmRepository', { url: repo, secretRef, certSecretRef }, '10m');
      return { objects: this.#objects, fields: { chart: { spec: { chart: name, version, sourceRef } } } };
    }
    const docker = {
      '.dockerconfigjson': toJson({ auths: { [host]: { username, password, registrytoken: token } } }),
    };
    const chartRef = this.#source('OCIRepository', {
      url: `${repo}/${name}`,
      ref: { tag: version.replace('+', '_') },
      layerSelector: { mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', operation: 'copy' },
      secretRef:
        (password ?? token) && this.#secret('oci', purpose, docker, 'kubernetes.io/dockerconfigjson'),
      certSecretRef,
      insecure: plainHttp || undefined,
      provider: ecr ? 'aws' : undefined,
    });
    return { objects: this.#objects, fields: { chartRef } };
  }

  async #login(secret: string | undefined, url: string): Promise<Login> {
    const login =
      secret === undefined
        ? {}
        : parseLogin(await this.#context.secrets.read(secret), secret, new URL(url).host);
    this.#context.redactor.learn([login.password, login.token, login.key]);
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
    this.#objects.push(secretOf(metadata, texts, type));
    return { name: metadata.name };
  }

  #source(kind: string, spec: JsonObject, interval = INTERVAL): JsonObject {
    const metadata = this.#metadata('source', [kind, spec]);
    this.#objects.push({ apiVersion: SOURCE_API, kind, metadata, spec: { ...spec, interval } });
    return { kind, name: metadata.name };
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
