# Succeeds when version 1.8.0 is fully promoted and available.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  generateName: web-live-
spec:
  rollouts:
    - name: web
      images: ["shop/web:1.8.0"]
