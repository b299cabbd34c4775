{{- include "argo-wait.defaults" . -}}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "argo-wait.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "argo-wait.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: admin
      {{- with .Values.networkPolicy.adminFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServer.ports }}
        - port: {{ . }}
        {{- end }}
      {{- with .Values.networkPolicy.apiServer.to }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    # Some platforms give pods the API server's name in place of its address.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
{{- end }}
