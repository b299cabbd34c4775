apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applicationwaits.argo-wait.dev
spec:
  group: argo-wait.dev
  names:
    kind: ApplicationWait
    plural: applicationwaits
    shortNames:
    - appwait
    singular: applicationwait
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Waits until Argo CD Applications and Argo Rollouts are really running, and ends
          as Succeeded or Failed.
        properties:
          spec:
            description: >-
              What to wait for. A change to apps, rollouts, healthStatus, syncStatus or runID
              starts a new run.
            properties:
              apps:
                description: The Argo CD Applications to wait for. With rollouts, 1 to 64 targets in all.
                items:
                  description: One Application, or all that a selector matches.
                  properties:
                    dependsOn:
                      description: The ids that must pass before this target is judged, refreshed or synced.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    healthStatus:
                      description: Replaces the wait's healthStatus for this app.
                      enum:
                      - Healthy
                      - Suspended
                      - HealthyOrSuspended
                      - Degraded
                      - HealthyOrDegraded
                      - SuspendedOrDegraded
                      - HealthyOrSuspendedOrDegraded
                      - Any
                      type: string
                    id:
                      description: What dependsOn and the status call this target. The default is its name.
                      maxLength: 253
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9._]*[A-Za-z0-9])?$
                      type: string
                    ignoreResources:
                      description: Leaves these resources out of what is judged, throughout a tree.
                      items:
                        description: Matches resources of an Application. A part that is left out matches anything.
                        properties:
                          group:
                            description: The API group, such as apps. An empty string is the core group.
                            maxLength: 253
                            type: string
                          kind:
                            description: The kind, such as Deployment.
                            maxLength: 63
                            minLength: 1
                            type: string
                          name:
                            description: The resource's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: The resource's namespace.
                            maxLength: 63
                            type: string
                        type: object
                      maxItems: 64
                      type: array
                    images:
                      description: The app's status counts only once these images appear among its pods.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 32
                      type: array
                    minCount:
                      description: >-
                        How many Applications the selector must match, not counting those being
                        deleted. The default is 1.
                      format: int32
                      maximum: 10000
                      minimum: 1
                      type: integer
                    name:
                      description: The Application's name. One that does not exist yet is waited for.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: The Application's namespace. The default is Argo CD's.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    recursive:
                      description: >-
                        Also waits for every Application below this one, through ApplicationSets too,
                        each at its own latest revision.
                      type: boolean
                    refresh:
                      description: "How to make Argo CD look: Normal (the default), Hard (bypasses its manifest cache, and needs the app's consent) or None (never writes, and trusts its last comparison)."
                      enum:
                      - Normal
                      - Hard
                      - None
                      type: string
                    resources:
                      description: Judges only these resources of the app. An entry that matches nothing blocks.
                      items:
                        description: Matches resources of an Application. A part that is left out matches anything.
                        properties:
                          group:
                            description: The API group, such as apps. An empty string is the core group.
                            maxLength: 253
                            type: string
                          kind:
                            description: The kind, such as Deployment.
                            maxLength: 63
                            minLength: 1
                            type: string
                          name:
                            description: The resource's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: The resource's namespace.
                            maxLength: 63
                            type: string
                        type: object
                      maxItems: 64
                      type: array
                    revision:
                      description: "What must be running: a commit SHA of 7 or more digits, a chart version, a digest, or the tag or branch that the app must track. The default is the latest."
                      maxLength: 256
                      minLength: 1
                      type: string
                    selector:
                      description: >-
                        Picks Applications by label. With name, that Application counts only once it
                        carries the labels.
                      properties:
                        matchExpressions:
                          description: Requirements that an object's labels must meet.
                          items:
                            description: A test of one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 64
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            type: string
                          description: Labels that an object must carry.
                          maxProperties: 32
                          type: object
                      type: object
                    sources:
                      description: Revisions for an app with several sources. All must hold.
                      items:
                        description: The revision of one source.
                        properties:
                          chart:
                            description: Picks the source by its Helm chart.
                            maxLength: 253
                            minLength: 1
                            type: string
                          repoURL:
                            description: >-
                              Picks the source by its repository. It may be left out where the revision
                              cannot be ambiguous.
                            maxLength: 2048
                            minLength: 1
                            type: string
                          revision:
                            description: >-
                              A commit SHA, a chart version, a digest, or the tag or branch that the source
                              must track.
                            maxLength: 256
                            minLength: 1
                            type: string
                        required:
                        - revision
                        type: object
                      maxItems: 32
                      type: array
                    sync:
                      description: >-
                        Starts one sync. The Application must name this wait's namespace in its
                        annotation argo-wait.dev/allow-sync-from.
                      properties:
                        force:
                          description: >-
                            Deletes and recreates resources that cannot be patched. Needs
                            argo-wait.dev/allow-override-from.
                          type: boolean
                        options:
                          description: >-
                            Sync options to add to the app's own, such as ServerSideApply=true. Needs
                            argo-wait.dev/allow-override-from.
                          items:
                            maxLength: 128
                            pattern: ^[A-Za-z]+=[^=]+$
                            type: string
                          maxItems: 32
                          type: array
                        overrideRevision:
                          description: >-
                            Deploys this revision in place of the tracked one, and judges by the
                            operation's result. Refused on apps with auto-sync or several sources. Needs
                            argo-wait.dev/allow-override-from.
                          maxLength: 256
                          minLength: 1
                          type: string
                        prune:
                          description: Deletes resources that are gone from the source.
                          type: boolean
                        resources:
                          description: Syncs only these resources, without hooks. An entry that matches nothing blocks.
                          items:
                            description: Matches resources of an Application. A part that is left out matches anything.
                            properties:
                              group:
                                description: The API group, such as apps. An empty string is the core group.
                                maxLength: 253
                                type: string
                              kind:
                                description: The kind, such as Deployment.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: The resource's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                              namespace:
                                description: The resource's namespace.
                                maxLength: 63
                                type: string
                            type: object
                          maxItems: 64
                          minItems: 1
                          type: array
                      type: object
                    syncStatus:
                      description: Replaces the wait's syncStatus for this app.
                      enum:
                      - Synced
                      - Any
                      type: string
                    until:
                      description: Ready (the default) or Deleted.
                      enum:
                      - Ready
                      - Deleted
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: a target needs a name, or a selector and an id
                    rule: has(self.name) || (has(self.selector) && has(self.id))
                  - message: minCount goes with a selector and no name
                    rule: "!has(self.minCount) || self.minCount == 1 || !has(self.name)"
                  - message: give revision or sources, not both
                    rule: "!has(self.revision) || !has(self.sources) || size(self.sources) == 0"
                  - message: sync.overrideRevision takes the place of revision and sources; give only one
                    rule: "!has(self.sync) || !has(self.sync.overrideRevision) || (!has(self.revision) && (!has(self.sources) || size(self.sources) == 0))"
                maxItems: 64
                type: array
              failureGracePeriod:
                description: >-
                  How long a fault that can heal, such as Degraded, must last to fail the wait.
                  The default is 1m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most 8760h in ms, s, m or h, such as 90s or 1h30m
                  rule: >-
                    self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) <=
                    duration('8760h')
              healthStatus:
                description: "The health that every app must have: Healthy (the default), Suspended, Degraded, several of these as in HealthyOrSuspended, or Any."
                enum:
                - Healthy
                - Suspended
                - HealthyOrSuspended
                - Degraded
                - HealthyOrDegraded
                - SuspendedOrDegraded
                - HealthyOrSuspendedOrDegraded
                - Any
                type: string
              rollouts:
                description: The Argo Rollouts to wait for.
                items:
                  description: One Rollout, or all that a selector matches.
                  properties:
                    dependsOn:
                      description: The ids that must pass before this target is judged.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    id:
                      description: What dependsOn and the status call this target. The default is its name.
                      maxLength: 253
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9._]*[A-Za-z0-9])?$
                      type: string
                    images:
                      description: Images that the current version must have.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 32
                      type: array
                    minCount:
                      description: >-
                        How many Rollouts the selector must match, not counting those being deleted.
                        The default is 1.
                      format: int32
                      maximum: 10000
                      minimum: 1
                      type: integer
                    name:
                      description: The Rollout's name. One that does not exist yet is waited for.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: The Rollout's namespace. The default is the wait's own.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    podHash:
                      description: "The pod template hash that must be current. Quote it: it can be all digits."
                      maxLength: 63
                      minLength: 1
                      type: string
                    selector:
                      description: >-
                        Picks Rollouts by label. With name, that Rollout counts only once it carries
                        the labels.
                      properties:
                        matchExpressions:
                          description: Requirements that an object's labels must meet.
                          items:
                            description: A test of one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 64
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            type: string
                          description: Labels that an object must carry.
                          maxProperties: 32
                          type: object
                      type: object
                    step:
                      description: The index, from 0, of the canary pause step to wait for. The default is any.
                      format: int32
                      maximum: 10000
                      minimum: 0
                      type: integer
                    until:
                      description: "Completed (the default: fully promoted and available), Paused (at a blue-green or canary pause, with the new pods ready) or PausedOrCompleted."
                      enum:
                      - Completed
                      - Paused
                      - PausedOrCompleted
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: a target needs a name, or a selector and an id
                    rule: has(self.name) || (has(self.selector) && has(self.id))
                  - message: minCount goes with a selector and no name
                    rule: "!has(self.minCount) || self.minCount == 1 || !has(self.name)"
                  - message: "step names a pause, so it needs until: Paused or PausedOrCompleted"
                    rule: "!has(self.step) || (has(self.until) && self.until != 'Completed')"
                maxItems: 64
                type: array
              runID:
                description: Free text. Change it to start a new run when nothing else changes.
                maxLength: 256
                type: string
              stableFor:
                description: How long a target must hold without a break to pass. The default is 0s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most 8760h in ms, s, m or h, such as 90s or 1h30m
                  rule: >-
                    self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) <=
                    duration('8760h')
              syncStatus:
                description: "The sync status that every app must have: Synced (the default) or Any."
                enum:
                - Synced
                - Any
                type: string
              timeout:
                description: >-
                  How long a run may take, such as 90s or 1h30m. The default is 15m, and 0s means
                  no limit.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most 8760h in ms, s, m or h, such as 90s or 1h30m
                  rule: >-
                    self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) <=
                    duration('8760h')
              ttlSecondsAfterFinished:
                description: >-
                  Deletes the wait this long after it ends. At least 10, so that pollers see the
                  outcome.
                format: int32
                maximum: 2147483647
                minimum: 10
                type: integer
            type: object
            x-kubernetes-validations:
            - message: apps and rollouts must hold 1 to 64 targets in all
              rule: "[(has(self.apps) ? size(self.apps) : 0) + (has(self.rollouts) ? size(self.rollouts) : 0)].all(n, n >= 1 && n <= 64)"
          status:
            default:
              observedGeneration: -1
              phase: Pending
            description: The state of the current run.
            properties:
              conditions:
                description: Succeeded, Ready, Failed, Stalled and Finished. All follow from the phase.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              finishedAt:
                description: When the run ended.
                format: date-time
                type: string
              message:
                description: What blocks or failed the wait, and what to do about it.
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes, or -1 before the first.
                format: int64
                type: integer
              phase:
                default: Pending
                description: Pending, Waiting, Succeeded or Failed. The last two are final for a run.
                enum:
                - Pending
                - Waiting
                - Succeeded
                - Failed
                type: string
              progress:
                description: How many targets hold, out of how many.
                type: string
              reason:
                description: The cause of the phase, in one word.
                type: string
              runHash:
                description: Identifies the part of the spec that this run was started for.
                type: string
              startedAt:
                description: When the run began. The timeout counts from here.
                format: date-time
                type: string
              targets:
                description: One entry for each target, in the order of the spec, apps first.
                items:
                  description: The state of one target.
                  properties:
                    blockers:
                      description: "For a selector or tree: the first few objects that are not ready, each with its path and cause."
                      items:
                        type: string
                      type: array
                    id:
                      description: The target's id, or its name.
                      type: string
                    kind:
                      description: Application or Rollout.
                      enum:
                      - Application
                      - Rollout
                      type: string
                    message:
                      description: Where the target stands.
                      type: string
                    passedAt:
                      description: When the target first passed, which released its dependents for good.
                      format: date-time
                      type: string
                    phase:
                      description: >-
                        Pending until its dependencies pass, then Waiting, Succeeded or Failed. While
                        the wait is open, Succeeded can return to Waiting.
                      enum:
                      - Pending
                      - Waiting
                      - Succeeded
                      - Failed
                      type: string
                    podHash:
                      description: The pod template hash that a Rollout reached.
                      type: string
                    progress:
                      description: "For a selector or tree: how many objects are ready, out of how many."
                      type: string
                    reason:
                      description: The cause of the phase, in one word.
                      type: string
                    revision:
                      description: The revision that an app with one source reached.
                      type: string
                    revisions:
                      description: >-
                        The revisions that an app with several sources reached, in the order of its
                        sources.
                      items:
                        type: string
                      type: array
                    seen:
                      description: >-
                        What this run has seen of a named object. It lets a restarted controller carry
                        on.
                      properties:
                        faultReason:
                          description: Which fault that is. Another gets a grace period of its own.
                          type: string
                        faultSince:
                          description: When the present fault began. The grace period counts from here.
                          format: date-time
                          type: string
                        pin:
                          description: Present once the pinned revision, hash or images were seen.
                          properties:
                            deployed:
                              description: The revisions that an app had last been synced to when the pin was seen.
                              items:
                                type: string
                              type: array
                            synced:
                              description: Whether the app was Synced at the pin.
                              type: boolean
                          type: object
                        refreshedVersion:
                          description: The resourceVersion that carried the answer to this run's refresh.
                          type: string
                        uid:
                          description: The object's UID. Another object of the same name does not count.
                          type: string
                      type: object
                    step:
                      description: The canary step that a Rollout reached.
                      format: int32
                      type: integer
                    sync:
                      description: The sync that this target starts.
                      properties:
                        appUID:
                          description: The UID of the Application.
                          type: string
                        blamesChild:
                          description: >-
                            The sync failed only because a child Application was unhealthy, so the child is
                            judged instead.
                          type: boolean
                        follows:
                          description: >-
                            When the operation before this one started. While that one still shows, this
                            one has not begun.
                          type: string
                        message:
                          description: Why the sync failed.
                          type: string
                        phase:
                          description: Intended, Started, Succeeded or Failed.
                          enum:
                          - Intended
                          - Started
                          - Succeeded
                          - Failed
                          type: string
                        resourceVersion:
                          description: The only version of the Application that the request may be applied to.
                          type: string
                        revisions:
                          description: The revisions to sync, and later those that were synced.
                          items:
                            type: string
                          type: array
                        token:
                          description: Marks the operation in the Application, under operation.info.
                          type: string
                      required:
                      - appUID
                      - phase
                      - resourceVersion
                      - token
                      type: object
                  required:
                  - id
                  - kind
                  - phase
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ApplicationWait
        type: object
    served: true
    storage: true
    subresources:
      status: {}
