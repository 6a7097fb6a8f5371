import { expect, it } from 'vitest';

import type { KubeObject } from '../../src/fleet/objects.ts';
import { readinessOf } from '../../src/kube/readiness.ts';
import { objectOf } from './objects.ts';

/** In its second generation. */
const having =
  (type: string) =>
  (status?: object, spec: object = { replicas: 2 }) =>
    objectOf(type, { metadata: { generation: 2 }, spec, status });
const deployment = having('apps/v1 Deployment');
const statefulSet = having('apps/v1 StatefulSet');
const daemonSet = having('apps/v1 DaemonSet');
const job = having('batch/v1 Job');
const claim = having('v1 PersistentVolumeClaim');
const crd = having('apiextensions.k8s.io/v1 CustomResourceDefinition');
const custom = having('example.com/v1 Database');
const externalSecret = having('external-secrets.io/v1 ExternalSecret');
const helmRepository = having('source.toolkit.fluxcd.io/v1 HelmRepository');

const is = (type: string, status = 'True', more = {}) => ({ conditions: [{ type, status, ...more }] });
const SEEN = { observedGeneration: 2 };
const UNSEEN = { observedGeneration: -1 };
const ROLLED_OUT = { ...SEEN, replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 };
const HALF = { ...ROLLED_OUT, updatedReplicas: 1 };

it.each<[string, KubeObject, string, string?]>([
  ['a HelmRepository is of type oci', helmRepository(UNSEEN, { type: 'oci' }), 'ready'],
  ["one of Flux's objects is suspended", helmRepository(UNSEEN, { suspend: true }), 'ready'],
  ['any other HelmRepository has not been seen', helmRepository(UNSEEN, {}), 'waiting', 'has not seen'],
  ['a ConfigMap exists', objectOf('v1 ConfigMap'), 'ready'],
  [
    'it is being deleted',
    objectOf('v1 ConfigMap', { metadata: { deletionTimestamp: '2026-03-02T09:00:00Z' } }),
    'waiting',
    'being deleted',
  ],
  ['a Deployment has rolled out', deployment(ROLLED_OUT), 'ready'],
  ['a Deployment was just made', deployment({}), 'waiting', 'has not seen it'],
  [
    'a Deployment was ready before the change',
    deployment({ ...ROLLED_OUT, observedGeneration: 1 }),
    'waiting',
    'has not seen the change',
  ],
  ['a Deployment is half updated', deployment(HALF), 'waiting', '1 of 2 pods are updated'],
  [
    'only the old pods of a Deployment are available',
    deployment({ ...ROLLED_OUT, replicas: 4 }),
    'waiting',
    'old pods still run',
  ],
  [
    'a Deployment has given up',
    deployment({ ...HALF, ...is('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }) }),
    'failed',
    'ProgressDeadlineExceeded',
  ],
  ['a Deployment is scaled to zero', deployment(SEEN, { replicas: 0 }), 'ready'],
  ['a Deployment is paused', deployment(HALF, { replicas: 2, paused: true }), 'ready'],
  ['a StatefulSet is half updated', statefulSet(HALF), 'waiting', '1 of 2 pods are updated'],
  [
    'a StatefulSet is updated by hand',
    statefulSet(HALF, { replicas: 2, updateStrategy: { type: 'OnDelete' } }),
    'ready',
  ],
  [
    'a StatefulSet is updated up to its partition',
    statefulSet(HALF, { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } }),
    'ready',
  ],
  ['a DaemonSet matches no node', daemonSet({ ...SEEN, desiredNumberScheduled: 0 }), 'ready'],
  [
    'a DaemonSet lacks a pod',
    daemonSet({ ...SEEN, desiredNumberScheduled: 3, numberAvailable: 2 }),
    'waiting',
    '2 of 3 pods are available',
  ],
  ['a Job runs', job({ active: 1 }), 'waiting', 'no Complete condition'],
  ['a Job is done', job(is('Complete')), 'ready'],
  [
    'a Job has failed',
    job(is('Failed', 'True', { reason: 'BackoffLimitExceeded' })),
    'failed',
    'BackoffLimitExceeded',
  ],
  ['a Pod has run to its end', having('v1 Pod')({ phase: 'Succeeded', ...is('Ready', 'False') }), 'ready'],
  ['a claim waits for its first pod', claim({ phase: 'Pending' }), 'ready'],
  ['a claim has lost its volume', claim({ phase: 'Lost' }), 'failed', 'lost its volume'],
  ['a CRD is established', crd(is('Established')), 'ready'],
  ["a CRD's names are taken", crd(is('NamesAccepted', 'False')), 'failed', 'NamesAccepted is False'],
  ['a custom resource has no verdict', custom(), 'silent'],
  ['a custom resource is ready', custom(is('Ready', 'True', SEEN)), 'ready'],
  [
    'a custom resource was ready before the change',
    custom(is('Ready', 'True', { observedGeneration: 1 })),
    'waiting',
    'from before the change',
  ],
  [
    'a custom resource is not available',
    custom(is('Available', 'False', { message: 'no disk' })),
    'waiting',
    'no disk',
  ],
  ['a custom resource has stalled', custom(is('Stalled')), 'failed', 'Stalled is True'],
  [
    'a custom resource had stalled before the change',
    custom({
      conditions: [
        ...is('Stalled', 'True', { observedGeneration: 1 }).conditions,
        ...is('Reconciling').conditions,
      ],
    }),
    'waiting',
    'Reconciling',
  ],
  [
    'an ExternalSecret has synced the change',
    externalSecret({ ...is('Ready'), syncedResourceVersion: '2-9f1c' }),
    'ready',
  ],
  [
    'an ExternalSecret is ready from its last sync',
    externalSecret({ ...is('Ready'), syncedResourceVersion: '1-9f1c' }),
    'waiting',
    'has not synced',
  ],
])('%s', (_, object, state, reason) => {
  expect(readinessOf(object)).toEqual({ state, reason: reason && expect.stringContaining(reason) });
});
