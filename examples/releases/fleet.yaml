# Syncs the canary, then every app with the label, five at a time and at the canary's commit.
# Each Application, or its AppProject, needs the annotation argo-wait.dev/allow-sync-from.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: release
spec:
  timeout: 1h
  apps:
    - id: canary
      name: shop-canary
      sync: {prune: true}
    - id: fleet
      selector:
        matchLabels: {fleet: shop}
      dependsOn: [canary]
      revisionFrom: canary
      sync: {prune: true, maxParallel: 5}
      maxFailed: 2
