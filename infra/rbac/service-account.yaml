# What a cluster grants to a hub that reaches it with a kubeconfig.
#
# Fermata creates whatever the charts hold, their RBAC included, and Kubernetes lets nobody grant a right
# that they lack. So the role is cluster-admin. docs/connecting.md lists what a narrower one must allow.
apiVersion: v1
kind: Namespace
metadata:
  name: fermata-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fermata-hub
  namespace: fermata-system
automountServiceAccountToken: false
---
# Kubernetes fills in the token. Deleting this Secret revokes it.
apiVersion: v1
kind: Secret
metadata:
  name: fermata-hub
  namespace: fermata-system
  annotations:
    kubernetes.io/service-account.name: fermata-hub
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fermata-hub
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: fermata-hub
    namespace: fermata-system
