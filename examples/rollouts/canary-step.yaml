# Succeeds at the pause that is the fourth of the canary's steps, and at no other.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  generateName: web-half-
spec:
  rollouts:
    - name: web
      until: Paused
      step: 3
      images: ["shop/web:1.8.0"]
