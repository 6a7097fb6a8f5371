apiVersion: fermata/v1
kind: Cluster
metadata:
  name: staging
  labels: { env: staging }
---
apiVersion: fermata/v1
kind: Cluster
metadata:
  name: production
  labels: { env: production }
