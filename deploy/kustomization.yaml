# The chart's default install, for Argo CD in the namespace `argocd`.
# Apply crds/ first. The CRD is not here, so that deleting this leaves every wait in place.
# Set no `namespace` here or in an overlay: one Role must stay in Argo CD's.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - argo-wait.yaml
