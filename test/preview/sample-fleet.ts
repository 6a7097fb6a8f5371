import { stringify } from 'yaml';

export type Files = Record<string, string | null>;

export const documents = (...values: object[]) => values.map((value) => stringify(value)).join('---\n');
const document = (kind: string, metadata: object, spec: object) => ({
  apiVersion: 'fermata/v1',
  kind,
  metadata,
  spec,
});

export const fleetFile = (spec: object = {}): Files => ({
  'fermata.yaml': documents(document('Fleet', { name: 'acme' }, spec)),
});
export const clusterFile = (name: string, spec: object = {}, labels: object = {}): Files => ({
  [`clusters/${name}.yaml`]: documents(document('Cluster', { name, labels }, spec)),
});
export const profileFile = (name: string, spec: object): Files => ({
  [`profiles/${name}.yaml`]: documents(document('Profile', { name }, { clusterSelector: {}, ...spec })),
});
export const chartFiles = (name: string, template: string, version = '1.0.0'): Files => ({
  [`charts/${name}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
  [`charts/${name}/templates/all.yaml`]: template,
});
export const release = (name: string, more: object = {}) => ({
  name,
  namespace: 'apps',
  chart: { path: 'charts/echo' },
  ...more,
});

/** Renders the value `data` as a ConfigMap. */
export const ECHO = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {{ .Values.data | default dict | toJson }}
`;

/** One cluster, with these releases. */
export const smallFleet = (...releases: object[]): Files => ({
  ...fleetFile(),
  ...clusterFile('one'),
  ...chartFiles('echo', ECHO),
  ...profileFile('main', { releases }),
});

const ingress = (version: string, sidecar: boolean) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  labels: {helm.sh/chart: "ingress-{{ .Chart.Version }}"}
spec:
  selector: {matchLabels: {app: ingress}}
  template:
    spec:
      containers:
        ${sidecar ? '- {name: metrics, image: "metrics:v2"}' : ''}
        - name: controller
          image: controller:v${version}
          args: ["--host={{ .Values.host }}"]
---
apiVersion: v1
kind: Secret
metadata:
  name: webhook
  labels: {helm.sh/chart: "ingress-{{ .Chart.Version }}"}
stringData: {key: {{ randAlphaNum 20 | quote }}}
{{- if and .Values.edge ${sidecar} }}
---
apiVersion: v1
kind: Service
metadata: {name: edge}
{{- end }}
`;

const REDIS = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {resources: {requests: {storage: {{ .Values.size }}}}}
`;

/**
 * A fleet before and after a busy pull request. Past the third cluster there are outliers, clusters that
 * nothing selects, and one for which the request is invalid.
 */
export function busyFleet(size: number): { before: Files; after: Files } {
  const clusters = Array.from({ length: size }, (_, index) => {
    const role = index >= 3 && index < 6 ? 'lab' : index === 6 || index === 7 ? 'edge' : 'prod';
    const name = `${role}-${index + 1}`;
    const labels = { role, cache: String(index < 2), legacy: String(index % 8 === 0) };
    return clusterFile(name, { vars: { edge: role === 'edge', ...(index !== 9 && { zone: 'eu' }) } }, labels);
  });
  const having = (label: string) => ({ matchLabels: { [label]: 'true' } });
  const side = (isAfter: boolean): Files => ({
    ...Object.assign(fleetFile(), ...clusters),
    ...chartFiles('echo', ECHO),
    ...chartFiles('redis', REDIS),
    ...chartFiles('ingress', ingress(isAfter ? '1.11.0' : '1.10.1', isAfter), isAfter ? '4.11.0' : '4.10.1'),
    'config/dns.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dns}\ndata:\n  zone: ${isAfter ? '${cluster.vars.zone}' : 'global'}\n`,
    ...profileFile('ingress', {
      clusterSelector: { matchExpressions: [{ key: 'role', operator: 'NotIn', values: ['lab'] }] },
      config: [{ path: 'config/dns.yaml', namespace: 'ingress' }],
      releases: [
        {
          name: 'ingress',
          namespace: 'ingress',
          chart: { path: 'charts/ingress' },
          values: {
            host: '${cluster.vars.zone:-none}-${cluster.labels.legacy}.example.com',
            edge: '${cluster.vars.edge}',
          },
        },
      ],
    }),
    ...profileFile('cache', {
      clusterSelector: having('cache'),
      releases: [
        {
          name: 'redis',
          namespace: 'cache',
          chart: { path: 'charts/redis' },
          recreate: ['StatefulSet'],
          values: { size: isAfter ? '20Gi' : '10Gi' },
        },
      ],
    }),
    ...(!isAfter &&
      profileFile('legacy', {
        clusterSelector: having('legacy'),
        releases: [release('dashboard', { namespace: 'legacy' })],
      })),
  });
  return { before: side(false), after: side(true) };
}
