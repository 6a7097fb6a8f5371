apiVersion: fermata/v1
kind: Profile
metadata:
  name: platform
spec:
  clusterSelector: {}
  config:
    - { git: 'git@git.example.com:acme/policies.git', ref: main, path: base }
    - { url: 'https://downloads.example.com/gateway-api/v1.2.0/install.yaml' }
  releases:
    - name: ingress
      namespace: ingress
      chart: { repo: 'https://charts.example.com', name: ingress, version: ^4.11.0 }
    - name: metrics
      namespace: monitoring
      chart:
        repo: https://charts.example.com
        name: metrics
        version: ${cluster.vars.metricsVersion}
