import { connect, type TestCluster } from './cluster.ts';
import { startApiServer } from './cluster/api-server.ts';
import { startControllerManager } from './cluster/controller-manager.ts';
import { startEtcd } from './cluster/etcd.ts';
import { createKubelet, type Kubelet } from './kubelet/kubelet.ts';
import { createSandbox } from './sandbox.ts';
import { ensureTools } from './tools.ts';

/** Real control planes on loopback, sharing one etcd. They end with this process, however it ends. */
export interface Testbed {
  /** A temporary directory, which holds the programs' logs. It is removed with all that is put there. */
  directory: string;
  /** May be called for several clusters at once. The kubelet runs in this process, so do not block it. */
  startCluster(name: string): Promise<TestCluster>;
  /** The same with no node, so its pods stay pending. */
  startControlPlane(name: string): Promise<TestCluster>;
  /** May be called again. Until it is called, the testbed keeps this process alive. */
  stop(): Promise<void>;
}

export async function startTestbed(): Promise<Testbed> {
  const tools = await ensureTools(['etcd', 'kube-apiserver', 'kube-controller-manager']);
  const sandbox = createSandbox();
  const etcd = await startEtcd(sandbox, tools.etcd).catch(async (error: unknown) => {
    await sandbox.close();
    throw error;
  });
  const names = new Set<string>();
  const kubelets: Kubelet[] = [];
  let isStopped = false;

  async function startServers(name: string) {
    if (isStopped) throw new Error(`Cannot start ${name}: the testbed was stopped.`);
    if (!/^\w[\w.-]*$/.test(name)) throw new Error(`A cluster's name must be a plain word, not "${name}".`);
    if (names.has(name)) throw new Error(`The testbed already has a cluster called ${name}.`);
    names.add(name);

    const apiServer = await startApiServer(sandbox, tools['kube-apiserver'], etcd, name);
    await startControllerManager(sandbox, tools['kube-controller-manager'], apiServer);
    return apiServer;
  }

  return {
    directory: sandbox.directory,
    startControlPlane: async (name) => connect((await startServers(name)).handle),
    async startCluster(name) {
      const apiServer = await startServers(name);
      const kubelet = createKubelet(apiServer.system);
      kubelets.push(kubelet);
      await kubelet.start();
      return connect(apiServer.handle);
    },
    stop() {
      isStopped = true;
      for (const kubelet of kubelets) kubelet.stop();
      return sandbox.close();
    },
  };
}
