resource.customizations.health.argoproj.io_Application: |
  local health = obj.status and obj.status.health
  if health and health.status then
    return { status = health.status, message = health.message }
  end
  return { status = "Progressing" }
