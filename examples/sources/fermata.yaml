# A fleet that takes its charts and config from elsewhere. The hosts under example.com do not exist, so it can be
# validated but not applied.
apiVersion: fermata/v1
kind: Fleet
metadata:
  name: acme
spec:
  registries:
    - { url: 'ssh://git@git.example.com/acme', secret: git-key }
  vars:
    - clusterSelector: {}
      values:
        # renovate: chart=metrics repo=https://charts.example.com
        metricsVersion: 3.12.1
