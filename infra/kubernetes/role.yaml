# What noderoll needs in a cluster, for the group "noderoll". docs/kubernetes.md explains each role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: noderoll }
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [list, delete] }
  - { apiGroups: [""], resources: [pods/eviction, events], verbs: [create] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get] }
  - { apiGroups: [""], resources: [persistentvolumes], verbs: [get, list] }
  - { apiGroups: [apps], resources: [daemonsets], verbs: [get, list] }
  - { apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: noderoll }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: noderoll }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: noderoll }
---
# Not bound. For drain.singleReplica: restart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: noderoll-restart }
rules:
  - { apiGroups: [apps], resources: [deployments], verbs: [patch] }
---
# Not bound. For health.via: apiserver. It also allows running commands in every container of every node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: noderoll-node-proxy }
rules:
  - { apiGroups: [""], resources: [nodes/proxy], verbs: [get] }
---
# Not bound. For clusterApi, in the management cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: noderoll-cluster-api }
rules:
  - { apiGroups: [cluster.x-k8s.io], resources: [machinepools], verbs: [get, patch] }
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azuremanagedmachinepools, azureasomanagedmachinepools]
    verbs: [get]
---
# Not bound. For health.smokeTest. Bind it with a RoleBinding, in the test's namespace alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: noderoll-smoke-test }
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, list, delete] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
---
# Not bound. For pools of the kind karpenter.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: noderoll-karpenter }
rules:
  - { apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, list, patch] }
  - { apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, delete] }
  - { apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [get, create, patch, delete] }
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
