# Syncs the Application shop, and follows its Rollout web through the pause until all is Healthy.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: release
spec:
  timeout: 1h
  apps:
    - id: synced
      name: shop
      sync: {}
      healthStatus: Suspended
    - id: healthy
      name: shop
      dependsOn: [live]
  rollouts:
    - id: preview
      name: web
      until: Paused
      dependsOn: [synced]
    - id: live
      name: web
      dependsOn: [preview]
