# Lets the Workflows in the namespace `pipelines` edit one Application. That is as
# much power as the Application's project has, so keep the list of names short.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: upgrade-guestbook
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    resourceNames: [guestbook]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: upgrade-guestbook
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: upgrade-guestbook}
subjects:
  - {kind: ServiceAccount, name: deployer, namespace: pipelines}
