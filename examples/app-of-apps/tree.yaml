# Succeeds when root and every Application below it are Synced and Healthy at their latest revisions.
# Each of them that deploys elsewhere, or its AppProject, must name this namespace in argo-wait.dev/allow-read-from.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: bootstrap
spec:
  timeout: 30m
  apps:
    - name: root
      recursive: true
      ignoreResources:
        - kind: CronJob
