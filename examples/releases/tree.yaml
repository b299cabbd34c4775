# Syncs the root, and then each app below it that is OutOfSync and has no auto-sync, in wave order.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: release
spec:
  timeout: 1h
  apps:
    - id: tree
      name: root
      recursive: true
      sync: {prune: true, recursive: true}
