apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: database-ready
spec:
  # A finished wait stays finished. Change this, or a pinned revision, with each release.
  runID: release-1
  apps:
    - name: database
  timeout: 10m
