import type { TestCluster } from '../../testbed/cluster.ts';
import { createApiClient } from '../../testbed/cluster/api-client.ts';
import { startControlLoop } from '../../testbed/kubelet/control-loop.ts';
import { fetchChart, releaseWithHelm, withWorkFolder } from './stand-in-helm.ts';

export const HELM_RELEASE = 'HelmRelease.helm.toolkit.fluxcd.io';
export const HELM_CHART = 'HelmChart.source.toolkit.fluxcd.io';
const FINALIZER = 'finalizers.fluxcd.io';

/**
 * What the engine relies on in helm-controller, and what it must steer around: one run at a time for each
 * object, a running upgrade that ignores a suspension, a deletion that uninstalls unless suspended, a
 * HelmChart that is left behind, a forced run that is forgotten while it waits for the chart, and a reinstall when
 * the chart's name changes.
 */
export function startStandIn(cluster: TestCluster): () => Promise<void> {
  const seen = new Map<string, string>();
  const running = new Map<string, Promise<unknown>>();
  const errors: unknown[] = [];
  const [client, stopped] = [createApiClient(cluster), new AbortController()];

  startControlLoop(client, '/apis/helm.toolkit.fluxcd.io/v2/helmreleases', stopped.signal, (object) => {
    const { uid, generation, annotations, deletionTimestamp } = object.metadata;
    const trigger = [generation, annotations?.['reconcile.fluxcd.io/requestedAt'], deletionTimestamp].join();
    if (seen.get(uid) === trigger) return undefined;
    seen.set(uid, trigger);
    const run = reconcile(cluster, object).catch((error) => errors.push(error));
    running.set(uid, run);
    return run;
  });
  return async () => {
    stopped.abort();
    await Promise.all(running.values());
    client.close();
    if (errors.length > 0) throw errors[0];
  };
}

async function reconcile(cluster: TestCluster, { metadata, spec }: any) {
  const { namespace, name, generation, annotations = {} } = metadata;
  const setFinalizers = (finalizers: string[]) =>
    cluster.patch(HELM_RELEASE, namespace, name, { metadata: { finalizers } }, 'helm-controller');
  const setStatus = (status: object) => cluster.patchStatus(HELM_RELEASE, namespace, name, status);
  const condition = (type: string, status: string, reason: string, message = reason) => ({
    type,
    status,
    reason,
    message,
    observedGeneration: generation,
    lastTransitionTime: new Date().toISOString(),
  });
  const handled = {
    observedGeneration: generation,
    lastHandledReconcileAt: annotations['reconcile.fluxcd.io/requestedAt'],
  };
  const uninstall = () =>
    cluster.helm(['uninstall', spec.releaseName, '--namespace', namespace, '--ignore-not-found']);

  if (metadata.deletionTimestamp) {
    if (!spec.suspend)
      await Promise.all([uninstall(), cluster.delete(HELM_CHART, namespace, `${namespace}-${name}`)]);
    return setFinalizers([]);
  }
  if (!metadata.finalizers?.includes(FINALIZER)) await setFinalizers([FINALIZER]);
  if (spec.suspend) return setStatus(handled);

  const { status = {} } = await cluster.get(HELM_RELEASE, namespace, name);
  await setStatus({
    conditions: [
      condition('Reconciling', 'True', 'Progressing'),
      condition('Ready', 'Unknown', 'Progressing'),
    ],
  });
  const waitsForChart = spec.chart && !(await cluster.get(HELM_CHART, namespace, `${namespace}-${name}`));
  if (spec.chart) {
    const { chart, version, sourceRef } = spec.chart.spec;
    const derived = {
      metadata: { namespace, name: `${namespace}-${name}` },
      spec: { chart, version, sourceRef, interval: spec.interval },
    };
    await cluster.apply(
      { apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmChart', ...derived },
      'helm-controller',
    );
  }
  const latest = async () => (await cluster.helmHistory(namespace, spec.releaseName)).at(-1);
  const [snapshot] = status.history ?? [];
  const forceAt = annotations['reconcile.fluxcd.io/forceAt'];
  const isForced =
    !waitsForChart && forceAt === handled.lastHandledReconcileAt && forceAt !== status.lastHandledForceAt;
  const before = await latest();
  let [history, failure] = [status.history, before?.status === 'failed' ? before.description : undefined];

  if (isForced || !before || before.revision !== snapshot?.version) {
    await withWorkFolder(async (folder) => {
      const chart = await fetchChart(cluster, namespace, spec, folder).catch((error: unknown) => {
        failure = `the chart cannot be fetched: ${String(error)}`;
      });
      if (!chart) return;
      if (
        snapshot &&
        snapshot.chartName !== chart.name &&
        spec.upgrade?.chartNameChangeStrategy !== 'InPlaceUpdate'
      )
        await uninstall();
      failure = await releaseWithHelm(cluster, { metadata, spec }, chart.path, folder);
      const made = await latest();
      if (!made || (failure && made.revision === before?.revision)) return;
      const now = new Date().toISOString();
      const fields = {
        digest: 'sha256:0',
        configDigest: 'sha256:0',
        chartName: chart.name,
        chartVersion: '0',
        firstDeployed: now,
        lastDeployed: now,
      };
      history = [
        { ...fields, name: spec.releaseName, namespace, version: made.revision, status: made.status },
        ...(snapshot ? [snapshot] : []),
      ];
    });
  }
  const conditions = failure
    ? [
        condition('Stalled', 'True', 'RetriesExceeded'),
        ...['Ready', 'Released'].map((type) => condition(type, 'False', 'UpgradeFailed', failure)),
      ]
    : ['Ready', 'Released'].map((type) => condition(type, 'True', 'UpgradeSucceeded'));
  return setStatus({ ...handled, lastHandledForceAt: forceAt, history, conditions });
}
