# Syncs the frontend only once the backend is healthy. Neither app may have auto-sync,
# which would deploy it without waiting.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: backend
  namespace: argocd
  annotations:
    argo-wait.dev/allow-sync-from: shop
spec:
  project: default
  source: {repoURL: https://git.example.com/shop.git, path: backend, targetRevision: main}
  destination: {server: https://kubernetes.default.svc, namespace: shop}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: frontend
  namespace: argocd
  annotations:
    argo-wait.dev/allow-sync-from: shop
spec:
  project: default
  source: {repoURL: https://git.example.com/shop.git, path: frontend, targetRevision: main}
  destination: {server: https://kubernetes.default.svc, namespace: shop}
---
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: shop-release
  namespace: shop
spec:
  runID: "1" # Change it for each release.
  apps:
    - name: backend
      sync: {prune: true}
    - name: frontend
      sync: {prune: true}
      dependsOn: [backend]
