# Applies one Application's Secret and service account, then the Helm release that needs them.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: database
  namespace: argocd
  annotations:
    argo-wait.dev/allow-sync-from: shop
spec:
  project: default
  sources:
    - {repoURL: https://git.example.com/shop.git, path: credentials, targetRevision: main}
    - {repoURL: https://charts.example.com, chart: database, targetRevision: 1.0.0}
  destination: {server: https://kubernetes.default.svc, namespace: shop}
---
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: database-release
  namespace: shop
spec:
  apps:
    - id: credentials
      name: database
      sync:
        resources: [{kind: Secret}, {kind: ServiceAccount}] # What is synced.
      resources: [{kind: Secret}, {kind: ServiceAccount}] # What is judged.
      healthStatus: Any
    - id: release
      name: database
      sync: {prune: true}
      dependsOn: [credentials]
