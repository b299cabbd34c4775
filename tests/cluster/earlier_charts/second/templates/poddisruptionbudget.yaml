{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "argo-wait.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A controller that is unready for lack of a permission must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "argo-wait.selectorLabels" . | nindent 6 }}
{{- end }}
