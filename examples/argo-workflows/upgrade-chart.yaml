# Points an Application at another chart version, syncs it, and waits until that version runs.
# Needs upgrade-chart-rbac.yaml, and on the Application the annotation
# argo-wait.dev/allow-sync-from, naming this Workflow's namespace.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: upgrade-chart-
spec:
  serviceAccountName: deployer
  entrypoint: main
  hooks:
    exit:
      templateRef: {name: argo-wait, template: clean-up}
  arguments:
    parameters:
      - {name: app, value: guestbook}
      - {name: version, value: 1.8.0}
  templates:
    - name: main
      steps:
        - - name: set-version
            template: set-version
        - - name: sync
            templateRef: {name: argo-wait, template: wait}
            arguments:
              parameters:
                - name: spec
                  value: >-
                    {apps: [{name: "{{workflow.parameters.app}}",
                    revision: "{{workflow.parameters.version}}", sync: {prune: true}}]}

    - name: set-version
      resource:
        action: patch
        mergeStrategy: merge
        flags: [applications.argoproj.io, "{{workflow.parameters.app}}", --namespace=argocd]
        manifest: |
          spec:
            source:
              targetRevision: "{{workflow.parameters.version}}"
