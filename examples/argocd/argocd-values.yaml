# Values for Argo CD's own Helm chart, argo-cd.
configs:
  cm:
    resource.customizations.health.argo-wait.dev_ApplicationWait: |
      local status = obj.status
      -- Until the controller has seen this generation, the status describes an earlier run.
      if status == nil or status.observedGeneration ~= obj.metadata.generation then
        return { status = "Progressing", message = "Waiting for the argo-wait controller" }
      end
      local health = { Succeeded = "Healthy", Failed = "Degraded" }
      return { status = health[status.phase] or "Progressing", message = status.message }
