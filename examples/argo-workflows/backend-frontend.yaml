# Syncs the backend, then the frontend, then says how it went.
# Both Applications need the annotation argo-wait.dev/allow-sync-from, naming this Workflow's namespace.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: backend-frontend-
spec:
  serviceAccountName: deployer
  entrypoint: main
  onExit: report
  arguments:
    parameters:
      - {name: backend, value: backend}
      - {name: frontend, value: frontend}
  templates:
    - name: main
      steps:
        - - name: deploy
            templateRef: {name: argo-wait, template: wait}
            arguments:
              parameters:
                - {name: name, value: "{{workflow.name}}"}
                - name: spec
                  value: >-
                    {apps: [
                    {id: backend, name: "{{workflow.parameters.backend}}", sync: {}},
                    {id: frontend, name: "{{workflow.parameters.frontend}}", sync: {}, dependsOn: [backend]}]}

    - name: report
      steps:
        - - name: outcome
            templateRef: {name: argo-wait, template: explain}
            arguments:
              parameters:
                - {name: name, value: "{{workflow.name}}"}
        - - name: notify
            template: notify
            arguments:
              parameters:
                - name: text
                  value: "{{workflow.status}}: {{steps.outcome.outputs.parameters.message}}"
          - name: clean-up
            templateRef: {name: argo-wait, template: clean-up}

    # Put your chat client here. The message quotes the cluster, so pass it
    # as an argument and never as part of a shell command.
    - name: notify
      inputs:
        parameters:
          - name: text
      container:
        image: busybox:1.37
        command: [echo, "{{inputs.parameters.text}}"]
