import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { certificates } from '../../charts/credentials.ts';
import { kubeconfigOf, type Endpoint } from '../kubeconfig.ts';
import { withFreePort } from '../loopback.ts';
import type { Sandbox } from '../sandbox.ts';
import { SERVICE_RANGE } from './addresses.ts';
import { createApiClient } from './api-client.ts';
import type { ClusterHandle } from './handle.ts';

export interface ApiServer {
  handle: ClusterHandle;
  /** For the controllers and the kubelet, whose requests stay out of the audit log. */
  system: Endpoint;
}

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [{ level: 'Metadata', users: ['admin'] }],
};

const FLAGS = [
  '--authorization-mode=RBAC',
  '--allow-privileged=true',
  '--service-account-issuer=https://kubernetes.default.svc',
  '--enable-priority-and-fairness=false',
  '--profiling=false',
  // Streamed lists need etcd 3.4.31. With an older one, any watch that names no resourceVersion times out.
  '--feature-gates=WatchList=false',
  // All traffic stays on loopback, that to Services included.
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  '--endpoint-reconciler-type=none',
  `--service-cluster-ip-range=${SERVICE_RANGE}`,
  // Nothing serves a chart's webhooks, and nothing would lift the taint from a new node.
  '--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,TaintNodesByCondition',
];

/** Starts an API server that keeps its data under its own prefix of `etcd`. */
export async function startApiServer(
  sandbox: Sandbox,
  program: string,
  etcd: string,
  name: string,
): Promise<ApiServer> {
  const directory = join(sandbox.directory, 'clusters', name);
  const file = (base: string) => join(directory, base);
  const [token, systemToken] = [randomUUID(), randomUUID()];
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });

  await mkdir(file('home'), { recursive: true });
  await writeFile(file('signing.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  const { ca: clientCa, ...clientCertificate } = await certificates();
  await writeFile(file('client-ca.crt'), clientCa);
  await writeFile(file('audit-policy.json'), JSON.stringify(AUDIT_POLICY));
  await writeFile(
    file('tokens.csv'),
    `${token},admin,admin,system:masters\n${systemToken},testbed,testbed,system:masters\n`,
  );

  return withFreePort(async (port) => {
    const server = `https://127.0.0.1:${port}`;
    const tls = { certPath: file('apiserver.crt'), keyPath: file('apiserver.key') };
    await sandbox.start({
      name: `${name}-kube-apiserver`,
      program,
      args: [
        ...FLAGS,
        `--secure-port=${port}`,
        `--etcd-servers=${etcd}`,
        `--etcd-prefix=/${name}`,
        `--cert-dir=${directory}`,
        `--token-auth-file=${file('tokens.csv')}`,
        `--client-ca-file=${file('client-ca.crt')}`,
        `--service-account-key-file=${file('signing.key')}`,
        `--service-account-signing-key-file=${file('signing.key')}`,
        `--audit-policy-file=${file('audit-policy.json')}`,
        `--audit-log-path=${file('audit.log')}`,
      ],
      ready: async () => isReady({ server, ca: await readAuthority(tls.certPath), token: systemToken }),
    });

    const admin = { server, ca: await readAuthority(tls.certPath), token };
    const kubeconfigPath = file('kubeconfig');
    await writeFile(kubeconfigPath, kubeconfigOf({ [name]: admin }), { mode: 0o600 });
    return {
      handle: {
        name,
        ...admin,
        directory,
        kubeconfigPath,
        auditLog: file('audit.log'),
        tls,
        clientCertificate,
      },
      system: { ...admin, token: systemToken },
    };
  });
}

/** The server makes its own authority, and writes it after the serving certificate. */
async function readAuthority(certPath: string): Promise<string> {
  const chain = await readFile(certPath, 'utf8');
  return chain.slice(chain.lastIndexOf('-----BEGIN CERTIFICATE-----'));
}

async function isReady(endpoint: Endpoint): Promise<boolean> {
  const client = createApiClient(endpoint);
  try {
    return (await client.send('GET', '/readyz')).status === 200;
  } finally {
    client.close();
  }
}
