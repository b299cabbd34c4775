# Succeeds when root and every Application below it are Synced and Healthy at their latest revisions.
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
