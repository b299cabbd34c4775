# A Prometheus rule file. The chart narrows the job selector to its own release.
groups:
  - name: argo-wait
    rules:
      - alert: ArgoWaitNoLeader
        expr: absent(argo_wait_leader{job="argo-wait"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No argo-wait controller is judging waits.
          description: Every open wait is stuck. Check the pods, and their /readyz for the cause.
      - alert: ArgoWaitWatchBroken
        expr: min by (kind) (argo_wait_watch_healthy{job="argo-wait"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: argo-wait cannot watch {{ $labels.kind }} objects.
          description: No wait that needs them can pass. /readyz names the cause.
      - alert: ArgoWaitRequestsFailing
        expr: |
          sum by (request) (rate(argo_wait_requests_total{job="argo-wait",result="error"}[5m]))
            / sum by (request) (rate(argo_wait_requests_total{job="argo-wait"}[5m])) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over a quarter of argo-wait's {{ $labels.request }} requests fail.
          description: The log has the API server's answers. A missing permission is the usual cause.
