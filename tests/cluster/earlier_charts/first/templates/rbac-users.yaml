{{- $aggregate := toString .Values.rbac.aggregate }}
{{- if or (eq $aggregate "true") (and (eq $aggregate "auto") .Values.rbac.create (not .Values.watchNamespaces)) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "argo-wait.globalName" . }}-view
  labels:
    {{- include "argo-wait.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [argo-wait.dev]
    resources: [applicationwaits]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "argo-wait.globalName" . }}-edit
  labels:
    {{- include "argo-wait.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # Not applicationwaits/status: whoever writes that can forge a success.
  - apiGroups: [argo-wait.dev]
    resources: [applicationwaits]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
