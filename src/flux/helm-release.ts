import { randomUUID } from 'node:crypto';

import { FLEET } from '../decide/marks.ts';
import { chartIdentity, type DesiredRelease } from '../fleet/desired-set.ts';
import type { KubeObject } from '../fleet/objects.ts';
import { toJson, type JsonObject } from '../json.ts';
import { HELM_API, type Supports } from './flux-api.ts';
import { VALUES_KEY, type ChartSource } from './sources.ts';
import { REQUESTED_AT } from './state.ts';

export const CHART = 'fermata/chart';
/** The commit that a local chart is pinned to. It moves only when the chart changes. */
export const CHART_COMMIT = 'fermata/chart-commit';
/** Its source as it was written, with which a sweep compares the live one. */
export const SOURCE = 'fermata/source';
/** Fermata asks for every run that it needs. A run of Flux's own would undo a rollback made by hand. */
const INTERVAL = '24h';

export function newRequest(): string {
  return `${new Date().toISOString()} ${randomUUID().slice(0, 8)}`;
}

/** Runs are forced, because Flux sees no change in a chart whose version stays, nor in a second try. */
export function forcing(request: string): Record<string, string> {
  return {
    [REQUESTED_AT]: request,
    'reconcile.fluxcd.io/forceAt': request,
    'reconcile.fluxcd.io/resetAt': request,
  };
}

export interface Blueprint {
  readonly release: DesiredRelease;
  readonly fleet: string;
  readonly chart: ChartSource;
  readonly chartCommit: string | undefined;
  readonly valuesSecret: string;
  readonly patches: JsonObject[];
  readonly request: string;
  readonly supports: Supports;
}

/**
 * A HelmRelease that makes exactly one attempt. Retries, rollback, drift, CRDs and ownership stay with
 * Fermata, so Flux's own are all off.
 */
export function helmReleaseFor(blueprint: Blueprint): KubeObject {
  const { release, request, supports, patches } = blueprint;
  const { name, namespace, policy } = release;
  const where = (field: string, value: JsonObject[string]): JsonObject[string] =>
    supports(field) ? value : undefined;
  const action = (verb: string): JsonObject => ({
    crds: 'Skip',
    disableTakeOwnership: true,
    disableWait: !policy.wait,
    disableWaitForJobs: !policy.wait,
    disableOpenAPIValidation: true,
    remediation: { retries: 0, remediateLastFailure: false },
    strategy: where(`${verb}.strategy`, { name: 'RemediateOnFailure' }),
  });
  return {
    apiVersion: HELM_API,
    kind: 'HelmRelease',
    metadata: {
      name,
      namespace,
      labels: { [FLEET]: blueprint.fleet },
      annotations: {
        [CHART]: chartIdentity(release.chart),
        ...(blueprint.chartCommit && { [CHART_COMMIT]: blueprint.chartCommit }),
        [SOURCE]: toJson(blueprint.chart.source),
        ...forcing(request),
      },
    },
    spec: {
      ...blueprint.chart.fields,
      // Changing any of these three uninstalls, so none is left to a default.
      releaseName: name,
      targetNamespace: namespace,
      storageNamespace: namespace,
      interval: INTERVAL,
      timeout: policy.timeout,
      maxHistory: 10,
      suspend: false,
      valuesFrom: [{ kind: 'Secret', name: blueprint.valuesSecret, valuesKey: VALUES_KEY }],
      postRenderers: patches.length > 0 ? [{ kustomize: { patches } }] : undefined,
      driftDetection: { mode: 'disabled' },
      install: {
        ...action('install'),
        replace: true,
        serverSideApply: where('install.serverSideApply', policy.serverSide),
      },
      upgrade: {
        ...action('upgrade'),
        serverSideApply: where('upgrade.serverSideApply', policy.serverSide ? 'enabled' : 'disabled'),
        chartNameChangeStrategy: where('upgrade.chartNameChangeStrategy', 'InPlaceUpdate'),
      },
    },
  };
}
