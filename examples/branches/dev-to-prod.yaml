# Syncs dev, and once that is healthy syncs prod to the same commit, whatever was pushed meanwhile.
# Both apps track one branch and consent to the sync. Prod has no auto-sync.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: release
  namespace: shop
spec:
  runID: "1" # Change it for each release.
  apps:
    - id: dev
      name: shop-dev
      sync: {prune: true}
    - id: prod
      name: shop-prod
      sync: {prune: true}
      dependsOn: [dev]
      revisionFrom: dev
