# Flux applies ./shop only once the wait in ./gate has succeeded.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: gate
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./gate
  targetNamespace: shop
  interval: 30m
  prune: true
  wait: true
  # Above the wait's own timeout.
  timeout: 11m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./shop
  targetNamespace: shop
  interval: 30m
  prune: true
  dependsOn:
    - name: gate
