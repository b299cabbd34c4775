# Waits for the preview of a blue-green Rollout, tests it, and then promotes or aborts it.
# The Workflow fails whenever the test does. An abort cannot undo a promotion, so if a person or
# autoPromotionSeconds promotes the version during the test, it stays live.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: preview-promote-
spec:
  serviceAccountName: deployer
  entrypoint: main
  hooks:
    exit:
      templateRef: {name: argo-wait, template: clean-up}
  arguments:
    parameters:
      - {name: rollout, value: web}
      # Without a pin, the pause of an earlier version would do.
      - {name: image, value: "shop/web:1.8.0"}
      - {name: preview-url, value: "http://web-preview/healthz"}
  templates:
    - name: main
      steps:
        - - name: preview
            templateRef: {name: argo-wait, template: wait}
            arguments:
              parameters:
                - name: spec
                  value: >-
                    {rollouts: [{name: "{{workflow.parameters.rollout}}", until: Paused,
                    images: ["{{workflow.parameters.image}}"]}]}
        - - name: smoke-test
            template: smoke-test
            continueOn: {failed: true}
        - - name: promote
            when: "{{steps.smoke-test.status}} == Succeeded"
            template: set-status
            arguments:
              parameters:
                - {name: status, value: "{pauseConditions: null}"}
          - name: abort
            when: "{{steps.smoke-test.status}} != Succeeded"
            template: set-status
            arguments:
              parameters:
                - {name: status, value: "{abort: true}"}
        - - name: completed
            when: "{{steps.smoke-test.status}} == Succeeded"
            templateRef: {name: argo-wait, template: wait}
            arguments:
              parameters:
                - name: spec
                  value: >-
                    {rollouts: [{name: "{{workflow.parameters.rollout}}",
                    podHash: "{{steps.preview.outputs.parameters.pod-hash}}"}]}
          # Without this, `continueOn` would hide the failed test.
          - name: fail
            when: "{{steps.smoke-test.status}} != Succeeded"
            template: fail

    - name: smoke-test
      container:
        image: busybox:1.37
        command: [wget, -q, -O, "-", "{{workflow.parameters.preview-url}}"]

    - name: fail
      container:
        image: busybox:1.37
        command: ["false"]

    # The writes that `kubectl argo rollouts promote` and `abort` make.
    - name: set-status
      inputs:
        parameters:
          - name: status
      resource:
        action: patch
        mergeStrategy: merge
        flags: [rollouts.argoproj.io, "{{workflow.parameters.rollout}}", --subresource=status]
        manifest: |
          status: {{inputs.parameters.status}}
