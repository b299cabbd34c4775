# A generated name makes each `kubectl create` a new wait, so none answers for an earlier deploy.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  generateName: guestbook-
spec:
  apps:
    - name: guestbook
  timeout: 10m
  ttlSecondsAfterFinished: 3600
