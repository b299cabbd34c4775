apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: {{ .Release.Name }}
  labels:
    # On the Rollout and not on its pods, so that it starts no update by itself.
    release-revision: {{ .Release.Revision | quote }}
spec:
  replicas: 4
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: web
          image: {{ .Values.image }}
  strategy:
    canary:
      steps:
        - setWeight: 25
        - pause: {duration: 1m}
