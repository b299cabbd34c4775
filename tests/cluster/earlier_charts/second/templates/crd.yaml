{{- if .Values.crds.install }}
{{- /* A template, because Helm never upgrades what is in a chart's crds folder. */}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "argo-wait.labels" . | fromYaml) }}
{{- if .Values.crds.keep }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
{{- toYaml $crd }}
{{- end }}
