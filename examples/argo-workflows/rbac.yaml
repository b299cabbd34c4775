# Apply in the namespace of the Workflows.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
---
# What the argo-wait template needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deployer
rules:
  - apiGroups: [argo-wait.dev]
    resources: [applicationwaits]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  # For setOwnerReference, on clusters that check who may name an owner.
  - apiGroups: [argoproj.io]
    resources: [workflows/finalizers]
    verbs: [update]
  # The last two are only for preview-promote.yaml.
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [rollouts/status]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects:
  - {kind: ServiceAccount, name: deployer}
