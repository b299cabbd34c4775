apiVersion: argo-wait.dev/v1alpha1
kind: ApplicationWait
metadata:
  name: {{ .Release.Name }}
spec:
  rollouts:
    - name: {{ .Release.Name }}
      # Helm may apply this wait before the Rollout. The label keeps the last
      # release's Rollout from counting, and starts a new run on each upgrade.
      selector:
        matchLabels:
          release-revision: {{ .Release.Revision | quote }}
  # Below Helm's --timeout, so that the Job's log says what was blocking.
  timeout: 4m
