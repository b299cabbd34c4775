{{- $name := printf "%s-gate" .Release.Name }}
{{- define "hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
helm.sh/hook-weight: {{ quote . }}
{{- end }}
# The Job runs before the release's ordinary resources exist, so its permissions are hooks too.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  annotations: {{- include "hook" -1 | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Namespace }}-{{ $name }}
  namespace: {{ .Values.argocdNamespace }}
  annotations: {{- include "hook" -1 | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  # To ask for a refresh. It would allow a sync too, so it is limited to one name.
  - apiGroups: [argoproj.io]
    resources: [applications]
    resourceNames: [{{ .Values.app }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Namespace }}-{{ $name }}
  namespace: {{ .Values.argocdNamespace }}
  annotations: {{- include "hook" -1 | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Namespace }}-{{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations: {{- include "hook" 0 | nindent 4 }}
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gate
          image: {{ .Values.image }}
          # The timeout is below Helm's, so that the log says what was blocking.
          args: [app, {{ .Values.app }}, --app-namespace={{ .Values.argocdNamespace }}, --timeout=4m]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
