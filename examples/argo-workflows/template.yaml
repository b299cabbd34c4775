apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: argo-wait
spec:
  templates:
    # Creates a wait, and succeeds or fails with it. If the step is stopped, times out or loses its pod, it
    # ends the wait before it fails. So the wait starts no more syncs, and never runs beside the next try's.
    - name: wait
      inputs:
        parameters:
          - name: spec
            description: The wait's spec, as JSON or as YAML on one line.
          - name: name
            description: The wait's name, for `explain`.
            default: ""
      steps:
        - - name: create
            template: create-wait
            arguments:
              parameters:
                - {name: spec, value: "{{inputs.parameters.spec}}"}
                - {name: name, value: "{{inputs.parameters.name}}"}
                - {name: step, value: "{{=sprig.sha1sum(node.name)}}"}
            hooks:
              exit:
                expression: steps.create.status != 'Succeeded'
                template: end-wait
                arguments:
                  parameters:
                    - {name: name, value: "{{inputs.parameters.name}}"}
                    - {name: step, value: "{{=sprig.sha1sum(node.name)}}"}
        - - name: fail
            template: follow-wait
            when: "{{steps.create.outputs.parameters.phase}} != Succeeded"
            arguments:
              parameters:
                - {name: name, value: "{{steps.create.outputs.parameters.name}}"}
      outputs:
        parameters:
          - name: message
            valueFrom: {parameter: "{{steps.create.outputs.parameters.message}}"}
          # What the first target reached.
          - name: revision
            valueFrom: {parameter: "{{steps.create.outputs.parameters.revision}}"}
          - name: pod-hash
            valueFrom: {parameter: "{{steps.create.outputs.parameters.pod-hash}}"}
          # Every target, as JSON.
          - name: targets
            valueFrom: {parameter: "{{steps.create.outputs.parameters.targets}}"}

    # Succeeds on either outcome, so that its failure means that nobody follows the wait any more.
    - name: create-wait
      inputs:
        parameters:
          - name: spec
          - name: name
          - name: step
      # Overrides a default retryStrategy, which would open a second wait before the first is ended.
      retryStrategy: {limit: 0}
      # Only guards against a missing controller: keep it above the wait's own timeout.
      activeDeadlineSeconds: 7200
      resource:
        # `apply` could read the phase of an earlier run.
        action: create
        setOwnerReference: true
        successCondition: status.phase in (Succeeded,Failed)
        manifest: |
          apiVersion: argo-wait.dev/v1alpha1
          kind: ApplicationWait
          metadata:
            name: "{{inputs.parameters.name}}"
            generateName: "{{workflow.name}}-"
            labels:
              argo-wait.dev/workflow-uid: "{{workflow.uid}}"
              argo-wait.dev/workflow-step: "{{inputs.parameters.step}}"
          spec: {{inputs.parameters.spec}}
      outputs:
        parameters:
          - name: name
            valueFrom: {jsonPath: "{.metadata.name}"}
          - name: phase
            valueFrom: {jsonPath: "{.status.phase}"}
          - name: message
            valueFrom: {jsonPath: "{.status.message}"}
          - name: revision
            valueFrom: {jsonPath: "{.status.targets[0].revision}"}
          - name: pod-hash
            valueFrom: {jsonPath: "{.status.targets[0].podHash}"}
          - name: targets
            valueFrom: {jsonPath: "{.status.targets}"}

    # A named wait is kept for `explain`. Any other is known only by its labels, and only `delete` takes those.
    - name: end-wait
      inputs:
        parameters:
          - name: name
          - name: step
      steps:
        - - name: cancel
            template: cancel-wait
            when: "'{{inputs.parameters.name}}' != ''"
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.name}}"}
          - name: delete
            template: delete-wait
            when: "'{{inputs.parameters.name}}' == ''"
            arguments:
              parameters:
                - {name: step, value: "{{inputs.parameters.step}}"}

    - name: delete-wait
      inputs:
        parameters:
          - name: step
      resource:
        action: delete
        flags:
          - applicationwaits
          - --selector=argo-wait.dev/workflow-uid={{workflow.uid}},argo-wait.dev/workflow-step={{inputs.parameters.step}}
          - --wait=false

    - name: cancel-wait
      inputs:
        parameters:
          - name: name
      steps:
        - - name: find
            template: find-own-wait
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.name}}"}
        - - name: annotate
            template: annotate-cancel
            # A failure at an earlier generation is about to be reopened.
            when: "'{{steps.find.outputs.parameters.state}}' != 'Failed-{{steps.find.outputs.parameters.generation}}'"
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.name}}"}
                - {name: generation, value: "{{steps.find.outputs.parameters.generation}}"}

    - name: find-own-wait
      inputs:
        parameters:
          - name: name
      resource:
        action: get
        flags: [applicationwait, "{{inputs.parameters.name}}"]
        # The step may have failed because someone else's wait has the name.
        failureCondition: metadata.ownerReferences.0.uid != {{workflow.uid}}
      outputs:
        parameters:
          - name: generation
            valueFrom: {jsonPath: "{.metadata.generation}"}
          - name: state
            valueFrom: {jsonPath: "{.status.phase}-{.status.observedGeneration}"}

    - name: annotate-cancel
      inputs:
        parameters:
          - name: name
          - name: generation
      activeDeadlineSeconds: 600
      resource:
        action: patch
        mergeStrategy: merge
        flags: [applicationwait, "{{inputs.parameters.name}}"]
        # The next try can reopen only a wait that has ended.
        successCondition: status.phase in (Succeeded,Failed)
        manifest: |
          metadata:
            annotations:
              argo-wait.dev/cancel: "{{inputs.parameters.generation}}"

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
            hooks:
              exit:
                expression: steps.apply.status != 'Succeeded'
                template: cancel-wait
                arguments:
                  parameters:
                    - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
        - - name: reopen
            template: reopen-wait
            when: "{{inputs.parameters.attempt}} != 0"
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
                - {name: attempt, value: "{{inputs.parameters.attempt}}"}
            hooks:
              exit:
                expression: steps.reopen.status != 'Succeeded'
                template: cancel-wait
                arguments:
                  parameters:
                    - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
        - - name: follow
            template: follow-wait
            arguments:
              parameters:
                - {name: name, value: "{{inputs.parameters.id}}-{{workflow.uid}}"}
            hooks:
              exit:
                expression: steps.follow.status != 'Succeeded'
                template: cancel-wait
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
      # As in `create-wait`, keep it above the wait's own timeout.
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

    # For an exit handler. If any step has failed, for whatever cause, this deletes the Workflow's waits.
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
