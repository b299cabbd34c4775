# Commit this among an app's manifests. Each sync of the app then waits for `database` first.
# Without the health check in argocd-cm.yaml, it passes at once.
# Unless it deploys to this namespace too, `database` must name it in argo-wait.dev/allow-read-from.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: database-ready
  annotations:
    argocd.argoproj.io/hook: PreSync
    # A new wait for each sync, so that the last one's outcome does not count.
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  apps:
    - name: database
  timeout: 10m
