apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: argo-wait
spec:
  templates:
    # Creates a wait, and succeeds or fails with it. In a step that can be retried, use `retried-wait`.
    - name: wait
      inputs:
        parameters:
          - name: spec
            description: The wait's spec, as JSON or as YAML on one line.
          - name: name
            description: The wait's name, for `explain`.
            default: ""
      # Only guards against a missing controller: keep it above the wait's own timeout.
      activeDeadlineSeconds: 7200
      resource:
        # `apply` could read the phase of an earlier run.
        action: create
        setOwnerReference: true
        # With one condition alone, the step passes at once or never fails.
        successCondition: status.phase == Succeeded
        failureCondition: status.phase == Failed
        manifest: |
          apiVersion: argo-wait.dev/v1alpha1
          kind: ApplicationWait
          metadata:
            name: "{{inputs.parameters.name}}"
            generateName: "{{workflow.name}}-"
            labels:
              argo-wait.dev/workflow-uid: "{{workflow.uid}}"
          spec: {{inputs.parameters.spec}}
      outputs:
        parameters:
          - name: message
            valueFrom: {jsonPath: "{.status.message}"}
          # What the first target reached.
          - name: revision
            valueFrom: {jsonPath: "{.status.targets[0].revision}"}
          - name: pod-hash
            valueFrom: {jsonPath: "{.status.targets[0].podHash}"}
          # Every target, as JSON.
          - name: targets
            valueFrom: {jsonPath: "{.status.targets}"}

    # As `wait`, but all tries of a step share one wait, so a sync that succeeded is not repeated.
    - name: retried-wait
      inputs:
        parameters:
          - name: spec
          - name: id
            description: Sets this step apart from all others in the Workflow. The wait's name is ID-WORKFLOW_UID.
          - name: attempt
            description: The `retries` variable of the template that has the retryStrategy.
      steps:
        - - name: apply
            template: apply-wait
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
                - {name: spec, value: "{{inputs.parameters.spec}}"}
        - - name: reopen
            template: reopen-wait
            when: "{{inputs.parameters.attempt}} != 0"
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
                - {name: attempt, value: "{{inputs.parameters.attempt}}"}
        - - name: follow
            template: follow-wait
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
      outputs:
        parameters:
          - name: message
            valueFrom: {parameter: "{{steps.follow.outputs.parameters.message}}"}
          - name: revision
            valueFrom: {parameter: "{{steps.follow.outputs.parameters.revision}}"}
          - name: pod-hash
            valueFrom: {parameter: "{{steps.follow.outputs.parameters.pod-hash}}"}
          - name: targets
            valueFrom: {parameter: "{{steps.follow.outputs.parameters.targets}}"}

    - name: apply-wait
      inputs:
        parameters:
          - name: name
          - name: spec
      resource:
        action: apply
        setOwnerReference: true
        manifest: |
          apiVersion: argo-wait.dev/v1alpha1
          kind: ApplicationWait
          metadata:
            name: "{{inputs.parameters.name}}"
            labels:
              argo-wait.dev/workflow-uid: "{{workflow.uid}}"
          spec: {{inputs.parameters.spec}}

    # A higher attempt reopens a failed wait, and leaves any other as it is.
    - name: reopen-wait
      inputs:
        parameters:
          - name: name
          - name: attempt
      activeDeadlineSeconds: 600
      resource:
        action: patch
        mergeStrategy: merge
        flags: [applicationwait, "{{inputs.parameters.name}}"]
        # Until then, the phase is that of the last try.
        successCondition: status.attempt == {{inputs.parameters.attempt}}
        manifest: |
          spec:
            attempt: {{inputs.parameters.attempt}}

    - name: follow-wait
      inputs:
        parameters:
          - name: name
      # As in `wait`, keep it above the wait's own timeout.
      activeDeadlineSeconds: 7200
      resource:
        action: get
        flags: [applicationwait, "{{inputs.parameters.name}}"]
        successCondition: status.phase == Succeeded
        failureCondition: status.phase == Failed
      outputs:
        parameters:
          - name: message
            valueFrom: {jsonPath: "{.status.message}"}
          - name: revision
            valueFrom: {jsonPath: "{.status.targets[0].revision}"}
          - name: pod-hash
            valueFrom: {jsonPath: "{.status.targets[0].podHash}"}
          - name: targets
            valueFrom: {jsonPath: "{.status.targets}"}

    # A failed step has no outputs. This reads a named wait's outcome afterwards.
    - name: explain
      inputs:
        parameters:
          - name: name
      resource:
        action: get
        flags: [applicationwait, "{{inputs.parameters.name}}"]
      outputs:
        parameters:
          - name: reason
            valueFrom: {jsonPath: "{.status.reason}"}
          - name: message
            valueFrom: {jsonPath: "{.status.message}"}
          # What the first target ran before the wait synced it.
          - name: previous-revision
            valueFrom: {jsonPath: "{.status.targets[0].previousRevision}"}

    # For an exit handler. A step that is stopped or evicted leaves its wait open, which could go on
    # to start syncs. So if any step has failed, for whatever cause, this deletes the Workflow's waits.
    - name: clean-up
      steps:
        - - name: delete-waits
            template: delete-waits
            # The variable is a JSON list as text, and each entry has this key.
            when: "{{=workflow.failures contains 'phase'}}"

    - name: delete-waits
      resource:
        action: delete
        flags: [applicationwaits, "--selector=argo-wait.dev/workflow-uid={{workflow.uid}}", --wait=false]
