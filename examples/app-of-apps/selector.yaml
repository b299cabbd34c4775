# Succeeds when at least two Applications carry the label, and all that do are ready.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: team-ready
spec:
  apps:
    - id: shop
      selector:
        matchLabels: {team: shop}
      minCount: 2
