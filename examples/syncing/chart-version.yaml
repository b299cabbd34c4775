# Deploys a new chart version. Point the Application at it first:
#
#   kubectl -n argocd patch application web --type merge \
#     -p '{"spec": {"source": {"targetRevision": "1.1.0"}}}'
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
  annotations:
    argo-wait.dev/allow-sync-from: shop
spec:
  project: default
  source: {repoURL: https://charts.example.com, chart: web, targetRevision: 1.0.0}
  destination: {server: https://kubernetes.default.svc, namespace: shop}
---
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: web-release
  namespace: shop
spec:
  apps:
    - name: web
      revision: 1.1.0 # Nothing is synced until Argo CD sees this version.
      sync: {prune: true}
