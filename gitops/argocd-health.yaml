# Teaches Argo CD to read Towline's conditions:
#   kubectl patch configmap argocd-cm --namespace argocd --type merge --patch-file gitops/argocd-health.yaml
data:
  resource.customizations.health.towline.dev_Queue: &check |
    local healths = { Ready = "Healthy", Reconciling = "Progressing", Stalled = "Degraded" }
    local stopped = { Suspended = true, Paused = true }

    if obj.status and obj.status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(obj.status.conditions or {}) do
        if condition.status == "True" and healths[condition.type] then
          return {
            status = stopped[condition.reason] and "Suspended" or healths[condition.type],
            message = condition.reason .. ": " .. condition.message,
          }
        end
      end
    end
    return { status = "Progressing", message = "Towline's operator has yet to see this version." }
  resource.customizations.health.towline.dev_Batch: *check
  resource.customizations.health.towline.dev_Chain: *check
  resource.customizations.health.towline.dev_Schedule: *check
