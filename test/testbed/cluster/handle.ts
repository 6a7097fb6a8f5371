import type { Endpoint } from '../kubeconfig.ts';

/** All that another process needs in order to use a running cluster. Plain JSON. */
export interface ClusterHandle extends Endpoint {
  name: string;
  /** The cluster's temporary directory, which is removed with the testbed. */
  directory: string;
  /** A kubeconfig file whose context, cluster and user are called `name`. */
  kubeconfigPath: string;
  /** A file with one JSON audit event for each finished request that was made with `token`. */
  auditLog: string;
  /** The files of the serving certificate, which is valid for 127.0.0.1 on any port. */
  tls: { certPath: string; keyPath: string };
  /** PEM texts that log in as the user `test`, who has no rights. */
  clientCertificate: { cert: string; key: string };
}
