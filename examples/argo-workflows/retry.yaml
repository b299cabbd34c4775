# Syncs the backend and then the frontend, and tries once more if the wait fails or its pod is lost.
# Both Applications need the annotation argo-wait.dev/allow-sync-from, naming this Workflow's namespace.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: retry-
spec:
  serviceAccountName: deployer
  entrypoint: main
  hooks:
    exit:
      templateRef: {name: argo-wait, template: clean-up}
  arguments:
    parameters:
      - {name: backend, value: backend}
      - {name: frontend, value: frontend}
  templates:
    - name: main
      retryStrategy: {limit: 1, retryPolicy: Always}
      steps:
        - - name: deploy
            templateRef: {name: argo-wait, template: retried-wait}
            arguments:
              parameters:
                - {name: id, value: deploy}
                - {name: attempt, value: "{{retries}}"}
                - name: spec
                  value: >-
                    {apps: [
                    {id: backend, name: "{{workflow.parameters.backend}}", sync: {}},
                    {id: frontend, name: "{{workflow.parameters.frontend}}", sync: {}, dependsOn: [backend]}]}
