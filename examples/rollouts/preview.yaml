# Succeeds when version 1.8.0 is paused and its pods are ready, so that it can be tested.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  generateName: web-preview-
spec:
  rollouts:
    - name: web
      until: Paused
      images: ["shop/web:1.8.0"]
