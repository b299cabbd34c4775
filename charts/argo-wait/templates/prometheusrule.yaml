{{- include "argo-wait.defaults" . -}}
{{- if .Values.prometheusRule.enabled }}
{{- $release := printf "job=%q,namespace=%q" (include "argo-wait.fullname" .) .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "argo-wait.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="argo-wait"` $release | fromYaml | toYaml | nindent 2 }}
{{- end }}
