apiVersion: v1
kind: Service
metadata:
  {{- include "argo-wait.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # An unready pod's metrics say why it is unready.
  publishNotReadyAddresses: true
  selector:
    {{- include "argo-wait.selectorLabels" . | nindent 4 }}
  ports:
    - name: admin
      port: {{ .Values.admin.port }}
      targetPort: admin
