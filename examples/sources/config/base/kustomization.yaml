namespace: shop
resources:
  - quota.yaml
configMapGenerator:
  - name: settings
    literals:
      - CLUSTER=${cluster.name}
      - LOG_LEVEL=info
