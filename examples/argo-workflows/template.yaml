apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: argo-wait
spec:
  templates:
    # Creates a wait, and succeeds or fails with it.
    - name: wait
      inputs:
        parameters:
          - name: spec
            description: The wait's spec, as JSON or as YAML on one line.
          - name: name
            description: >-
              The wait's name, for `explain`. Leave it out in a step that can be
              retried, so that each try gets a new wait.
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

    # For an exit handler. Stopping a Workflow does not end its waits, which could go on to start
    # syncs, so this deletes them. After a success, or a wait's own failure, they stay to be read.
    - name: clean-up
      steps:
        - - name: delete-waits
            template: delete-waits
            when: >-
              {{=workflow.failures contains 'with strategy' ||
              workflow.status != 'Succeeded' && !(workflow.failures contains 'failure condition')}}

    - name: delete-waits
      resource:
        action: delete
        flags: [applicationwaits, "--selector=argo-wait.dev/workflow-uid={{workflow.uid}}", --wait=false]
