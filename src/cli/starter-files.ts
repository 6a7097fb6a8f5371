import { basename } from 'node:path';

/** A new fleet is named after its folder. */
export function fleetNameFor(folder: string): string {
  const name = basename(folder)
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-');
  return name.slice(0, 63).replace(/^-|-$/g, '') || 'fleet';
}

/** The small working repository that `fermata init` writes, by path. */
export function starterFiles(fleet: string, context: string): Record<string, string> {
  return {
    'fermata.yaml': `# yaml-language-server: $schema=schemas/fleet.json
apiVersion: fermata/v1
kind: Fleet
metadata:
  name: ${JSON.stringify(fleet)}
spec:
  vars:
    - clusterSelector: {}
      values:
        replicas: 1
`,
    'clusters/dev.yaml': `# yaml-language-server: $schema=../schemas/cluster.json
apiVersion: fermata/v1
kind: Cluster
metadata:
  name: dev
  labels:
    env: dev
spec:
  connection:
    context: ${JSON.stringify(context)} # a context of your kubeconfig
`,
    'profiles/hello.yaml': `# yaml-language-server: $schema=../schemas/profile.json
apiVersion: fermata/v1
kind: Profile
metadata:
  name: hello
spec:
  clusterSelector:
    matchLabels:
      env: dev
  config:
    - path: config/hello
      namespace: hello
  releases:
    - name: hello
      namespace: hello
      chart:
        path: charts/hello
      valuesFrom:
        - kind: ConfigMap
          name: hello-values
      values:
        replicas: \${cluster.vars.replicas}
`,
    'config/hello/values.yaml': `apiVersion: v1
kind: ConfigMap
metadata:
  name: hello-values
data:
  values.yaml: |
    greeting: Hello from \${cluster.name}
`,
    'charts/hello/Chart.yaml': `apiVersion: v2
name: hello
version: 0.1.0
`,
    'charts/hello/values.yaml': `image: nginx:1.27-alpine
replicas: 1
greeting: Hello
`,
    'charts/hello/templates/deployment.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: hello
          image: {{ .Values.image | quote }}
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
`,
  };
}
