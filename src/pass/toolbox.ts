import { ChartStore } from '../charts/chart-store.ts';
import { lazy } from '../collections.ts';
import { HelmProgram } from '../helm/helm-program.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { Sops } from '../secrets/sops.ts';
import { ConfigBuilder } from '../sources/config-builder.ts';
import { Kustomize } from '../sources/kustomize.ts';
import { SourceStore, type SourceStoreOptions } from '../sources/source-store.ts';

/** The programs and caches that all passes of a process share. */
export interface Toolbox {
  readonly helm: HelmProgram;
  readonly charts: ChartStore;
  readonly sources: SourceStore;
  readonly kustomize: Kustomize;
  readonly configs: ConfigBuilder;
  readonly sops: Sops;
  readonly secrets: NamedSecrets;
}

export function createToolbox(options: SourceStoreOptions): Toolbox {
  const helm = new HelmProgram(options.env, options.cacheDir);
  // Only a fleet that uses ECR waits for the AWS SDK to load.
  const ecr = lazy(async () => new (await import('../secrets/ecr-login.ts')).EcrLogins(options.env));
  const charts = new ChartStore({
    ...options,
    packageChart: (folder, destination) => helm.package(folder, destination),
    ecrLogin: async (host) => (await ecr()).loginTo(host),
  });
  const [sources, kustomize] = [new SourceStore(options), new Kustomize(options.env, options.cacheDir)];
  const configs = new ConfigBuilder(sources, kustomize);
  return { helm, charts, sources, kustomize, configs, sops: new Sops(options.env), secrets: options.secrets };
}
