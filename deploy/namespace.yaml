apiVersion: v1
kind: Namespace
metadata:
  name: argo-wait
  labels:
    pod-security.kubernetes.io/enforce: restricted
