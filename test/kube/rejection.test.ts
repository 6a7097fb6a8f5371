import { describe, expect, it } from 'vitest';

import { classify, describeRefusal } from '../../src/kube/rejection.ts';
import { ApiError, isOutage } from '../../src/kube/api-error.ts';
import { deployment, objectOf } from './objects.ts';
import { unquoted } from '../../src/redactor.ts';

const invalid = (...causes: [field: string, message: string][]) =>
  new ApiError(422, {
    reason: 'Invalid',
    message: `"web" is invalid: ${causes.map((cause) => cause.join(': ')).join(', ')}`,
    details: { causes: causes.map(([field, message]) => ({ field, message })) },
  });
const refused = (status: number, message: string, reason = '') => new ApiError(status, { message, reason });

const SELECTOR = 'Invalid value: {"matchLabels":{"app":"b"}}: field is immutable';
const NEGATIVE = 'Invalid value: -1: must be greater than or equal to 0';
const PORT = 'Invalid value: 30080: provided port is already allocated';
const UNTYPED =
  'failed to create typed patch object (apps/web; apps/v1, Kind=Deployment): .spec.replica: field not declared in schema';

describe('an immutable field', () => {
  it.each([
    ["a Deployment's selector", 'spec.selector', SELECTOR],
    [
      "a StatefulSet's volume templates",
      'spec',
      "Forbidden: updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
    ],
    ["a Service's address", 'spec.clusterIPs[0]', 'Invalid value: ["10.0.0.9"]: may not change once set'],
    [
      "a binding's role",
      'roleRef',
      'Invalid value: {"APIGroup":"rbac.authorization.k8s.io","Kind":"Role","Name":"b"}: cannot change roleRef',
    ],
    ["a StorageClass's parameters", 'parameters', 'Forbidden: updates to parameters are forbidden.'],
    ["a sealed ConfigMap's data", 'data', 'Forbidden: field is immutable when `immutable` is set'],
    [
      "a claim's class",
      'spec',
      'Forbidden: spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims',
    ],
    [
      'a claim that shrinks',
      'spec.resources.requests.storage',
      'Forbidden: field can not be less than status.capacity',
    ],
    [
      "a Pod's command",
      'spec',
      'Forbidden: pod updates may not change fields other than `spec.containers[*].image`',
    ],
    ["a PriorityClass's value", 'value', 'Forbidden: may not be changed in an update.'],
  ])('%s', (_, field, message) => {
    expect(classify(invalid([field, message]), deployment())).toEqual({ type: 'immutable', fields: [field] });
  });

  it('is named alone when another field is invalid too', () => {
    const error = invalid(['spec.replicas', NEGATIVE], ['spec.selector', SELECTOR]);
    expect(classify(error, deployment())).toEqual({ type: 'immutable', fields: ['spec.selector'] });
  });
});

describe('any other refusal', () => {
  const wrong = { type: 'invalid', contended: false };
  const unchecked = { type: 'unchecked' };

  it.each<[string, ApiError, object]>([
    [
      'a value is out of range',
      invalid(['spec.replicas', NEGATIVE]),
      { ...wrong, detail: `spec.replicas: ${NEGATIVE}` },
    ],
    [
      'a wrong value holds the word immutable',
      invalid(['spec.type', 'Unsupported value: "is immutable": supported values: "ClusterIP"']),
      wrong,
    ],
    [
      'a field is unknown',
      refused(500, UNTYPED),
      { ...wrong, detail: '.spec.replica: field not declared in schema' },
    ],
    [
      'a field is unknown to a create',
      refused(
        400,
        'Deployment in version "v1" cannot be handled as a Deployment: strict decoding error: unknown field "spec.replica"',
      ),
      wrong,
    ],
    [
      'a quantity is mistyped',
      refused(
        500,
        'failed to convert new object (apps/web; apps/v1, Kind=Deployment) to proper version: unable to convert unstructured object to apps/v1, Kind=Deployment: quantities must match',
      ),
      { ...wrong, detail: 'quantities must match' },
    ],
    [
      'a long value is quoted',
      invalid(['spec.template', `Invalid value: {"spec":"${'x'.repeat(3000)}"}: it is wrong`]),
      { ...wrong, detail: 'spec.template: it is wrong' },
    ],
    ['a node port is taken', invalid(['spec.ports[0].nodePort', PORT]), { ...wrong, contended: true }],
    [
      'a node port is taken, and a value is wrong',
      invalid(['spec.ports[0].nodePort', PORT], ['spec.replicas', NEGATIVE]),
      wrong,
    ],
    [
      'a quota is used up',
      refused(
        403,
        'pods "web" is forbidden: exceeded quota: small, requested: pods=1, used: pods=2, limited: pods=2',
      ),
      unchecked,
    ],
    [
      'its ServiceAccount is still to come',
      refused(
        403,
        'pods "web" is forbidden: error looking up service account apps/web: serviceaccount "web" not found',
      ),
      unchecked,
    ],
    [
      'a webhook is down',
      refused(
        500,
        'Internal error occurred: failed calling webhook "check.example.com": failed to call webhook: context deadline exceeded',
      ),
      unchecked,
    ],
    [
      'a webhook speaks of immutability',
      refused(400, 'admission webhook "check.example.com" denied the request: size is immutable'),
      unchecked,
    ],
  ])('%s', (_, error, rejection) => {
    expect(JSON.parse(unquoted(JSON.stringify(classify(error, deployment()))))).toMatchObject(rejection);
  });
});

it.each([
  [500, 'etcdserver: request timed out', true],
  [503, 'the server is currently unable to handle the request', true],
  [429, 'Too many requests', true],
  [500, UNTYPED, false],
  [500, 'failed to convert new object (a/b; /v1, Kind=Secret) to proper version: illegal base64 data', false],
  [500, 'failed to prune fields: failed add back owned items', false],
  [500, 'etcdserver: request is too large', false],
  [500, 'Internal error occurred: failed to allocate a nodePort: range is full', false],
])('%s, %s, is an outage: %s', (status, message, expected) => {
  expect(isOutage(refused(status, message))).toBe(expected);
});

describe('a refused Secret is described without its values', () => {
  const advice = '; values must be strings, and in base64 under data';

  it.each<[string, ApiError, string]>([
    [
      'a value is a number',
      refused(
        500,
        'failed to create typed patch object (apps/web; /v1, Kind=Secret): .stringData.pin: expected string, got &value.valueUnstructured{Value:73914428}',
      ),
      ` at stringData.pin (500)${advice}`,
    ],
    [
      'a value is not base64',
      refused(
        400,
        'Secret in version "v1" cannot be handled as a Secret: illegal base64 data at input byte 4',
        'BadRequest',
      ),
      ` (BadRequest)${advice}`,
    ],
    [
      'validation quotes a value',
      invalid([
        'data[.dockerconfigjson]',
        'Invalid value: "<secret contents redacted>": invalid character \'h\' looking for beginning of value',
      ]),
      ' at data[.dockerconfigjson] (Invalid)',
    ],
    [
      'a webhook quotes a value',
      refused(403, 'admission webhook "check.example.com" denied the request: hunter2 is weak', 'Forbidden'),
      ' (Forbidden)',
    ],
  ])('%s', (_, error, rest) => {
    expect(describeRefusal(error, objectOf('v1 Secret'))).toBe(
      `the API server refuses Secret/apps/web${rest}`,
    );
  });
});
