import { ChartStore, type ChartStoreOptions } from '../charts/chart-store.ts';
import { lazy } from '../collections.ts';
import { HelmProgram } from '../helm/helm-program.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { Sops } from '../secrets/sops.ts';

/** The programs and caches that all passes of a process share. */
export interface Toolbox {
  readonly helm: HelmProgram;
  readonly charts: ChartStore;
  readonly sops: Sops;
  readonly secrets: NamedSecrets;
}

export function createToolbox(options: Omit<ChartStoreOptions, 'packageChart' | 'ecrLogin'>): Toolbox {
  const helm = new HelmProgram(options.env, options.cacheDir);
  // Only a fleet that uses ECR waits for the AWS SDK to load.
  const ecr = lazy(async () => new (await import('../secrets/ecr-login.ts')).EcrLogins(options.env));
  const charts = new ChartStore({
    ...options,
    packageChart: (folder, destination) => helm.package(folder, destination),
    ecrLogin: async (host) => (await ecr()).loginTo(host),
  });
  return { helm, charts, sops: new Sops(options.env), secrets: options.secrets };
}
