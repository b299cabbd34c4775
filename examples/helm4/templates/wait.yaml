# An ordinary resource: Helm does not wait for a custom resource that is a hook.
apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: {{ .Release.Name }}
spec:
  # A finished wait stays finished. This starts a new run on each upgrade.
  runID: {{ .Release.Revision | quote }}
  apps:
    - name: {{ .Values.app }}
  # Below Helm's --timeout, so that Helm shows what was blocking.
  timeout: 4m
