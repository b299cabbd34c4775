# Succeeds when no Application carries the label any more. It deletes nothing itself.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: team-gone
spec:
  apps:
    - id: shop
      selector:
        matchLabels: {team: shop}
      until: Deleted
