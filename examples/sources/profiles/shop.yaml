apiVersion: fermata/v1
kind: Profile
metadata:
  name: shop
spec:
  clusterSelector: {}
  config:
    - config/overlays/${cluster.labels.env}
  releases:
    - name: api
      namespace: shop
      chart: { repo: 'oci://registry.example.com/charts', name: api, version: 2.3.0 }
      patches:
        - target: Deployment/api
          merge:
            spec:
              template:
                spec:
                  containers:
                    - { name: proxy, image: 'registry.example.com/proxy:2' }
    - name: worker
      namespace: shop
      chart: { git: 'git@git.example.com:acme/charts.git', ref: v2.1.0, path: charts/worker }
